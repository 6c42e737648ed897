// The strip: shows the picture at the chosen time, and hands it to the forms beside it.
const main = document.querySelector("main");
const player = document.getElementById("player");
const slider = document.getElementById("time");
const frame = player.querySelector(".photo");
const moments = JSON.parse(player.dataset.moments);
const finding = () => document.getElementById("form-finding-here");
const STEP = 0.02;
let place = Math.max(0, moments.findIndex((moment) => moment.name));
let box = null;

const within = (value, least, most) => Math.min(Math.max(value, least), most);

function nearest(time) {
  const away = moments.map((moment) => Math.abs(moment.time_s - time));
  return away.indexOf(Math.min(...away));
}

function show(at, moveSlider = true) {
  if (at !== place) box = null;
  const moment = moments[(place = within(at, 0, moments.length - 1))] ?? { time_s: 0, words: "" };
  frame.hidden = !moment.name;
  const image = frame.querySelector("img");
  if (moment.name && !image.src.endsWith(moment.name)) image.src = player.dataset.files + moment.name;
  if (moveSlider) slider.value = moment.time_s;
  slider.setAttribute("aria-valuetext", moment.words);
  document.getElementById("moment").textContent = moment.words;
  for (const field of main.querySelectorAll("#from-picture [name=picture]")) field.value = moment.name ?? "";
  for (const button of main.querySelectorAll("[data-needs-picture]")) button.disabled = !moment.name;
  const seconds = Math.floor((moment.time_s % 60) * 100) / 100;
  const cut = main.querySelector("#form-split-here [name=at]");
  if (cut) cut.value = `${Math.floor(moment.time_s / 60)}:${seconds.toFixed(2).padStart(5, "0")}`;
  drawBox();
}

function drawBox() {
  const [x, y, right, bottom] = box ?? [0, 0, 0, 0];
  const sizes = { x, y, width: right - x, height: bottom - y };
  for (const [name, value] of Object.entries(sizes)) frame.querySelector("rect").setAttribute(name, value);
  const drawn = sizes.width > STEP / 2 && sizes.height > STEP / 2;
  if (finding()) finding().box.value = drawn ? box.map((edge) => edge.toFixed(4)).join(" ") : "";
}

function setBox(edges) {
  box = edges.map((edge) => within(edge, 0, 1));
  drawBox();
  finding().box.dispatchEvent(new Event("input", { bubbles: true }));
}

function takeDraft() {
  const draft = finding();
  const at = moments.findIndex((moment) => moment.name === draft?.picture.value);
  if (at < 0) return;
  const edges = draft.box.value;
  place = at;
  box = edges ? edges.split(" ").map(Number) : null;
}

slider.addEventListener("input", () => show(nearest(slider.valueAsNumber), false));
slider.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
  if (!step) return;
  event.preventDefault();
  show(place + step);
});
document.getElementById("track").addEventListener("click", ({ target }) => {
  const mark = target.closest("[data-time]");
  if (mark) show(nearest(Number(mark.dataset.time)));
});

frame.addEventListener("pointerdown", (down) => {
  if (!finding()) return;
  const area = frame.getBoundingClientRect();
  const point = (event) => [(event.clientX - area.x) / area.width, (event.clientY - area.y) / area.height];
  const [x, y] = point(down);
  frame.setPointerCapture(down.pointerId);
  frame.onpointermove = (move) => {
    const [u, v] = point(move);
    setBox([Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)]);
  };
  frame.onlostpointercapture = () => (frame.onpointermove = null);
});
frame.addEventListener("keydown", (event) => {
  const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (event.key === "Enter") setBox([0.4, 0.4, 0.6, 0.6]);
  if (!(way && box)) return;
  event.preventDefault();
  setBox(box.map((edge, n) => edge + (event.shiftKey && n < 2 ? 0 : STEP * way[n % 2])));
});

main.addEventListener("refreshed", () => {
  if (!finding()?.matches(".unsaved")) box = null;
  show(place);
});
takeDraft();
show(place);
