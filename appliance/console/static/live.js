// Nothing stale may stay on show, so any failure or delay clears its part.
const picture = document.getElementById("picture");
const report = document.getElementById("status");

async function poll(address, show, clear) {
  for (;;) {
    try {
      const answer = await fetch(address, { signal: AbortSignal.timeout(1500) });
      if (answer.status === 401) location.reload();
      await (answer.status === 200 ? show(answer) : clear());
    } catch {
      clear();
    }
    await new Promise((done) => setTimeout(done, 400));
  }
}

poll(
  "/live/status",
  async (answer) => (report.innerHTML = await answer.text()),
  () => (report.innerHTML = "<h2>The box does not answer</h2>"),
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
