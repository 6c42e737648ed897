// Nothing stale may stay on show, so any failure or delay clears its part.
const picture = document.getElementById("picture");
const box = document.getElementById("box");
const report = document.getElementById("status");

// Only when it says something new, or a button would lose its focus and its click.
function fill(part, html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").body;
  if (fresh.textContent !== part.textContent) part.replaceChildren(...fresh.childNodes);
}

async function poll(address, show, clear, everyMs = 400) {
  for (;;) {
    try {
      const answer = await fetch(address, { signal: AbortSignal.timeout(1500) });
      if (answer.status === 401) location.reload();
      await (answer.status === 200 ? show(answer) : clear());
    } catch {
      clear();
    }
    await new Promise((done) => setTimeout(done, everyMs));
  }
}

poll(
  "/live/status",
  async (answer) => fill(report, await answer.text()),
  () => fill(report, "<h2>The box does not answer</h2>"),
);
poll(
  "/live/box",
  async (answer) => fill(box, await answer.text()),
  () => fill(box, "<p>It does not answer.</p>"),
  3000,
);
poll(
  "/live/picture",
  async (answer) => {
    const old = picture.src;
    picture.src = URL.createObjectURL(await answer.blob());
    picture.hidden = false;
    URL.revokeObjectURL(old);
  },
  () => (picture.hidden = true),
);
