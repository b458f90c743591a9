// Moves a message between its account's Inbox and Junk. Nothing is ever deleted.

const JUNK_NAME = /^(junk|spam)$/i;

export const isSpecial = (folder, ...uses) => uses.some(use => folder?.specialUse?.includes(use));
const isJunk = folder => isSpecial(folder, "junk") || JUNK_NAME.test(folder.name);

async function junkOf(accountId) {
  const folders = await messenger.folders.query({ accountId });
  return (
    folders.find(each => isSpecial(each, "junk")) ??
    folders.find(each => isJunk(each) && !/^\/trash\//i.test(each.path)) ??
    messenger.folders.create(folders.find(each => each.isRoot).id, "Junk")
  );
}

async function inboxOf(accountId) {
  const [inbox] = await messenger.folders.query({ accountId, specialUse: ["inbox"] });
  if (!inbox) {
    throw new Error("filterd has learned it, but this account has no Inbox to move it to.");
  }
  return inbox;
}

/** A message that is opened from a file, or is already on the right side, stays. */
export async function file({ id, folder }, spam) {
  if (folder && isJunk(folder) !== spam) {
    const target = await (spam ? junkOf : inboxOf)(folder.accountId);
    await messenger.messages.move([id], target.id);
  }
}
