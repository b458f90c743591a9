// The options page: one paste pairs the plugin, and a tick filters an account.

import { call, readPairing, storedPairing } from "./daemon.js";

const KINDS = { imap: "IMAP", pop3: "POP3", ews: "Exchange", local: "on this computer" };
const [input, state, accounts] = ["pairing", "state", "accounts"].map(id =>
  document.getElementById(id)
);
let latest = 0;

/** A pairing is kept only once the daemon has accepted it. */
async function check(pasted) {
  const mine = ++latest;
  let said;
  try {
    const pairing = pasted ? readPairing(pasted) : await storedPairing();
    const status = await call("status", { method: "GET", pairing });
    await messenger.storage.local.set({ pairing });
    messenger.messageDisplayAction.setBadgeText({ text: "" });
    const watched = Object.keys(status.accounts).join(", ") || "no account";
    said = ["good", `Paired with the profile “${status.profile}”. filterd watches ${watched}.`];
  } catch (error) {
    said = [pasted ? "bad" : "", error.message];
  }
  if (mine === latest) {
    [state.className, state.textContent] = said;
  }
}

input.addEventListener("input", () => check(input.value));
accounts.addEventListener("change", () => {
  const filtered = Array.from(accounts.querySelectorAll(":checked"), box => box.value);
  messenger.storage.local.set({ filtered });
});

check();
const { filtered = [] } = await messenger.storage.local.get("filtered");
for (const { id, name, type } of await messenger.accounts.list(false)) {
  if (type in KINDS) {
    const box = element("input", { type: "checkbox", value: id, checked: filtered.includes(id) });
    accounts.append(element("label", {}, box, name, element("small", {}, KINDS[type])));
  }
}
