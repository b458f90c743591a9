// Answers the banner and the popup, hears Thunderbird's Spam button, and filters new mail.

import { call, Unreachable } from "./daemon.js";
import { file, isSpecial } from "./folders.js";
import { each, forgetTab, markedByUser, noteSelection } from "./spam-button.js";

const button = messenger.messageDisplayAction;

/** With the daemon away, a small badge on the toolbar button is all that changes. */
async function ask(name, body) {
  let trouble = null;
  try {
    return await call(name, { body });
  } catch (error) {
    trouble = error instanceof Unreachable ? error.message : null;
    throw error;
  } finally {
    // Not awaited: these end only at the next paint, which a hidden window never has.
    button.setBadgeText({ text: trouble ? "off" : "" });
    button.setTitle({ title: trouble });
  }
}

const requests = {
  async explain({ tabId, banner }) {
    const { messages } = await messenger.messageDisplay.getDisplayedMessages(tabId);
    if (messages.length !== 1) {
      throw new Error("Select one message.");
    }
    const [{ id, folder }] = messages;
    if (banner && isSpecial(folder, "sent", "drafts", "templates", "outbox")) {
      return {};
    }
    return { id, ...(await ask("explain", await messenger.messages.getRaw(id))) };
  },

  /** The lesson comes first: if it fails, the message stays where it is. */
  async correct({ id, action }) {
    const message = await messenger.messages.get(id);
    const spam = action === "spam" || action === "block";
    await ask(action, await messenger.messages.getRaw(id));
    if (message.junk && !spam) {
      await messenger.messages.update(id, { junk: false });
    }
    await file(message, spam);
    await messenger.storage.local.set({ corrected: Date.now() }); // open banners look again
    return {};
  },

  async openPage() {
    await messenger.windows.openDefaultBrowser((await ask("link")).link);
    return {};
  },
};

async function filterNewMail(folder, list) {
  const { filtered = [] } = await messenger.storage.local.get("filtered");
  if (!filtered.includes(folder.accountId) || !isSpecial(folder, "inbox")) {
    return;
  }
  for await (const message of each(list)) {
    try {
      // It sets no flag, and the daemon records the verdict as its own, so this teaches nothing.
      if (!message.read && (await ask("filter", await messenger.messages.getRaw(message.id))).junk) {
        await file(message, true);
      }
    } catch (error) {
      if (error instanceof Unreachable) {
        return;
      }
      console.warn(error);
    }
  }
}

async function hearSpamButton(message, { junk }) {
  const raw = junk !== undefined && (await markedByUser(message, junk));
  if (raw) {
    await ask(junk ? "spam" : "ham", raw).catch(console.warn);
  }
}

messenger.runtime.onMessage.addListener((request, sender) =>
  requests[request.want]({ tabId: sender.tab?.id, ...request }).catch(error => ({
    error: error.message,
  }))
);
messenger.runtime.onInstalled.addListener(({ reason }) => {
  if (reason === "install") {
    messenger.runtime.openOptionsPage();
  }
});
messenger.runtime.onStartup.addListener(() => {}); // so that the banner is registered at each start
messenger.mailTabs.onSelectedMessagesChanged.addListener(noteSelection);
messenger.messageDisplay.onMessagesDisplayed.addListener(
  (tab, list) => tab.type === "mail" || noteSelection(tab, list)
);
messenger.tabs.onRemoved.addListener(forgetTab);
messenger.messages.onUpdated.addListener(hearSpamButton);
messenger.messages.onNewMailReceived.addListener(filterNewMail);

button.setBadgeBackgroundColor({ color: "#6b7583" });
messenger.scripting.messageDisplay.getRegisteredScripts().then(async registered => {
  if (!registered.length) {
    await messenger.scripting.messageDisplay.registerScripts([
      { id: "banner", js: ["card.js", "banner.js"] },
    ]);
  }
});
