import re

import pytest

from appliance.console.accounts import ROLES, set_user
from appliance.console.app import create_app
from tests.archives import PASSWORD


class Visitor:
    """A browser's cookies and CSRF token, without the browser."""

    def __init__(self, app):
        self.client = app.test_client()
        self.get = self.client.get

    def post(self, address, **form):
        page = self.get("/login").text
        token = re.search(r'name="csrf_token" value="(.*?)"', page)[1]
        return self.client.post(address, data=form | {"csrf_token": token})


@pytest.fixture
def visit(settings):
    """Gives a visitor signed in under a role's name, or one who is not."""
    settings.data_dir.mkdir(exist_ok=True)
    app = create_app(settings, tls=False)

    def visitor(role=None):
        found = Visitor(app)
        if role in ROLES:
            set_user(settings.data_dir, role, role, PASSWORD)
            assert found.post("/login", name=role, password=PASSWORD).status_code == 302
        return found

    visitor.app = app
    return visitor
