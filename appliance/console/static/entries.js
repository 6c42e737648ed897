// Saves each entry as it is made. Until the box has it, a copy waits in this tab's own storage.
import { idOf, morph } from "./morph.js";

const main = document.querySelector("main");
const unsaved = () => [...main.querySelectorAll("form.unsaved")];
const draftKey = (form) => [main.dataset.user, location.pathname, idOf(form)].join(" ");
const valuesOf = (form) => JSON.stringify([...new FormData(form)].filter(([n]) => n !== "csrf_token"));
const FROM_SCRIPT = { "X-Entry": "1" };
let queue = Promise.resolve();

function keep(form) {
  form.classList.add("unsaved");
  sessionStorage.setItem(draftKey(form), valuesOf(form));
}

function forget(form) {
  form.classList.remove("unsaved");
  sessionStorage.removeItem(draftKey(form));
}

function restore(form, values) {
  for (const field of form.querySelectorAll("[name]:not(button, [name=csrf_token])")) {
    const own = values.filter(([name]) => name === field.name).map(([, value]) => value);
    if (field.matches("[type=checkbox], [type=radio]")) field.checked = own.includes(field.value);
    else if (own.length) field.value = own[0];
  }
  form.classList.add("unsaved");
  form.closest("details")?.setAttribute("open", "");
}

function say(form, words, failed = false, choices = {}) {
  const output = form.querySelector("output");
  output.className = failed ? "caution" : "";
  output.replaceChildren(words);
  for (const [label, act] of Object.entries(choices)) {
    const button = { type: "button", textContent: label, onclick: act };
    output.append(Object.assign(document.createElement("button"), button));
  }
  const overall = document.getElementById("saving");
  const count = main.querySelectorAll("form.unsaved output.caution").length;
  if (overall) overall.textContent = count ? `${count} not saved` : failed ? "" : words;
  overall?.classList.toggle("caution", count > 0);
}

async function refresh(answer, saved) {
  const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
  // What was typed while it was being saved goes on from this save.
  const since = fresh.querySelector("[name=since]")?.value;
  if (saved?.matches(".unsaved") && since && saved.since) {
    saved.since.value = since;
    keep(saved);
  }
  morph(main, fresh.querySelector("main"));
  main.dispatchEvent(new Event("refreshed"));
}

// A signature is of the page as it stood at the click. Anything else goes as it stands when sent.
function save(form, button) {
  const signing = form.matches("#form-signature") && form.since.value;
  const pressed = button?.name ? [button.name, button.value] : null;
  const overruled = pressed && form.querySelector(`[type=hidden][name=${button.name}]`);
  if (overruled) {
    overruled.value = button.value; // or a draft of a rejected finding would come back accepted
    keep(form);
  }
  say(form, "Saving…");
  queue = queue.then(async () => {
    if (!(button || form.matches(".unsaved"))) return say(form, "Saved");
    const open = unsaved().find((other) => other !== form);
    if (signing && open) {
      open.scrollIntoView({ block: "center" });
      say(open, "Save or discard this before signing.", true, { Discard: () => discard(open) });
      return say(form, "Not signed: an entry above is not saved.", true);
    }
    const body = new URLSearchParams(new FormData(form));
    if (pressed) body.append(...pressed);
    if (signing) body.set("since", signing);
    await send(form, body, () => save(form, button), signing);
  });
}

async function send(form, body, again, signing) {
  const sent = valuesOf(form);
  try {
    const request = { method: "POST", body, headers: FROM_SCRIPT, keepalive: true };
    const answer = await fetch(form.getAttribute("action"), request);
    if (answer.ok) {
      if (valuesOf(form) === sent) forget(form);
      if (new URL(answer.url).pathname !== location.pathname) return location.assign(answer.url);
      await refresh(answer, form);
      return say(form, "Saved");
    }
    const words = await answer.text();
    if (answer.status === 401) {
      const next = new URLSearchParams({ next: location.pathname + location.search });
      const why = words || "You have been signed out.";
      const signIn = () => location.assign(`/login?${next}`);
      say(form, `Not saved. ${why} What you typed is kept.`, true, { "Sign in": signIn });
    } else if (answer.status === 409 && signing) {
      await discard(form);
      say(form, `Not signed, since ${words}. The page now shows that.`, true);
    } else if (answer.status === 409) {
      const overrule = () => {
        form.since.value = Number.MAX_SAFE_INTEGER;
        again();
      };
      const choices = { "Save mine instead": overrule, "Keep theirs": () => discard(form) };
      say(form, `Not saved, since ${words}`, true, choices);
    } else {
      say(form, `Not saved. ${words}`, true, { Discard: () => discard(form) });
    }
  } catch {
    say(form, "Not saved: the box does not answer. What you typed is kept.", true, { "Try again": again });
  }
}

async function discard(form) {
  forget(form);
  say(form, "");
  const answer = await fetch(location.href, { headers: FROM_SCRIPT });
  if (answer.ok) await refresh(answer);
}

function saveIfWhole(form) {
  if (form.matches(".auto") && form.checkValidity()) save(form);
  else if (form.matches(".auto") && form.querySelector(":is(input, select):invalid")) {
    const why = form.querySelector(":is(input, select):invalid").validationMessage;
    say(form, `Not saved. ${why}`, true, { Discard: () => discard(form) });
  } else if (form.matches(".auto")) forget(form); // a new note that was emptied again
}

main.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".entry")) return;
  for (const other of target.checked ? target.form.querySelectorAll("[name=terms]") : []) {
    if ((other.value === "None") !== (target.value === "None")) other.checked = false;
  }
  keep(target.form);
  say(target.form, "");
});
main.addEventListener("change", ({ target }) => {
  if (!target.form?.matches(".entry")) return;
  keep(target.form);
  saveIfWhole(target.form);
});
// Enter in a field must not press a button such as Remove.
main.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches(".auto :is(input, select)")) return;
  event.preventDefault();
  saveIfWhole(event.target.form);
});
// By the second click of a double click, another entry's button may lie under the pointer.
main.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches(".entry button")) event.preventDefault();
});
main.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.matches(".entry")) return;
  event.preventDefault();
  if (submitter?.dataset.ask && !confirm(submitter.dataset.ask)) return;
  save(form, submitter);
});
document.addEventListener("visibilitychange", () => {
  const untried = unsaved().filter((form) => !form.querySelector("output.caution"));
  if (document.hidden) untried.forEach(saveIfWhole);
});

for (const form of main.querySelectorAll("form.entry")) {
  const draft = sessionStorage.getItem(draftKey(form));
  if (!draft) continue;
  restore(form, JSON.parse(draft));
  if (form.matches(".auto")) saveIfWhole(form);
  else say(form, "Not yet saved.", true, { Discard: () => discard(form) });
}
