// The toolbar button's popup: the card for any message, or why there is none.

const main = document.querySelector("main");
const complain = text => main.replaceChildren(element("p", { role: "status" }, text));

document.head.append(element("style", {}, CARD_STYLE));
document.querySelector("#options").addEventListener("click", async () => {
  await messenger.runtime.openOptionsPage();
  window.close();
});
document.querySelector("#page").addEventListener("click", async () => {
  const { error } = await messenger.runtime.sendMessage({ want: "openPage" });
  error ? complain(error) : window.close();
});

const [{ id: tabId }] = await messenger.tabs.query({ active: true, currentWindow: true });
const verdict = await messenger.runtime.sendMessage({ want: "explain", tabId });
if (verdict.error) {
  complain(verdict.error);
} else {
  main.replaceChildren(card(verdict, () => window.close()));
}
