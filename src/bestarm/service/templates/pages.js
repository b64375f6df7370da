// What a script adds to the dashboard's pages. The server makes all of their HTML.

// Behind a proxy, only the browser knows the service's address.
for (const place of document.querySelectorAll("[data-root]")) {
  place.textContent = new URL(place.dataset.root, location.href).href.replace(/\/$/, "");
}

for (const code of document.querySelectorAll("pre")) {
  const button = Object.assign(document.createElement("button"), {type: "button", textContent: "Copy"});
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(code.innerText).then(() => (button.textContent = "Copied"), () => {});
  });
  code.after(button);
}

document.querySelector("[aria-invalid]")?.focus();

const form = document.getElementById("analysis");
if (form) analyzeInPlace(form);

// The files stay in the form, and are sent again with each change, so the service need keep none.
function analyzeInPlace(form) {
  const byId = id => document.getElementById(id);
  const files = [...form.querySelectorAll("input[type=file]")];
  let latest = null;

  function complain(message) {
    byId("trouble").hidden = false;
    byId("trouble").querySelector("p").textContent = message;
    // A verdict that is still on the page would pass for that of these files.
    for (const stale of form.querySelectorAll("#result > :not(#reading, input), #reading > :not(h2, details)")) stale.remove();
  }

  function show(text, status) {
    const page = new DOMParser().parseFromString(text, "text/html");
    const result = page.getElementById("result");
    if (status === 401) return complain("You have been logged out. Log in from another tab, and try again.");
    if (!result) {
      const fromAProxy = status === 413 ? "A proxy in front of this service refuses files so large." : `The service answered with error ${status}.`;
      return complain(page.querySelector(".lead")?.textContent ?? `${fromAProxy} Tell whoever runs it.`);
    }
    byId("result").replaceChildren(...result.children);
    document.dispatchEvent(new Event("bestarm:changed"));
    const first = form.querySelector("[aria-invalid]") ?? byId("result");
    first.focus({preventScroll: true});
    (first.firstElementChild ? first.querySelector(".verdict") ?? first : first).scrollIntoView({block: "center"});
  }

  async function save(reply) {
    const link = document.createElement("a");
    link.download = reply.headers.get("content-disposition").match(/filename="(.*)"/)[1];
    link.href = URL.createObjectURL(await reply.blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  function setBusy(isBusy) {
    byId("result").ariaBusy = isBusy;
    byId("progress").textContent = isBusy ? "Reading…" : "";
  }

  form.addEventListener("submit", async event => {
    event.preventDefault();
    latest?.abort();
    byId("trouble").hidden = true;
    const size = files.flatMap(input => [...input.files]).reduce((sum, file) => sum + file.size, 0);
    if (size > form.dataset.mostBytes) return setBusy(false), complain(form.dataset.tooLarge);
    const {signal} = (latest = new AbortController());
    setBusy(true);
    try {
      const body = new FormData(form, event.submitter);
      const reply = await fetch(form.action, {method: "POST", body, signal});
      if (reply.headers.has("content-disposition")) await save(reply);
      else show(await reply.text(), reply.status);
    } catch {
      if (signal.aborted) return;
      complain("The files did not get through. If one was changed or moved, choose it again; else load the page again.");
    }
    setBusy(false);
  });

  for (const input of files) input.addEventListener("change", () => byId("results").files.length && form.requestSubmit());

  // Typing one's own answer picks it, and one kind of data, or of outcome, takes the other's place.
  form.addEventListener("input", ({target}) => {
    const radio = target.closest(".own")?.previousElementSibling.querySelector("input");
    if (radio) radio.checked = true;
    if (target.id === "counts") for (const input of files) input.value = "";
    if (target.id === "results") byId("counts").value = "";
    const other = {conversions: "value", value: "conversions"}[target.name];
    if (other && target.value) for (const field of form.querySelectorAll(`[name=${other}]`)) field.value = "";
  });

  // A file that is dropped anywhere is meant for the results. The browser would open it instead.
  document.addEventListener("dragover", event => event.preventDefault());
  document.addEventListener("drop", event => {
    if (files.includes(event.target) || !event.dataTransfer.files.length) return;
    event.preventDefault();
    byId("results").files = event.dataTransfer.files;
    form.requestSubmit();
  });
}
