"""A second pair of eyes for upper-GI endoscopy. Research software, not a medical device."""

__version__ = "0.1.0"
