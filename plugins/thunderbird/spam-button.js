// Tells Thunderbird's own Spam button from the flags that Thunderbird sets by itself.
//
// The API reports both alike. But the button acts on the selection and marks spam as read, whereas
// the adaptive filter, message filters and other clients flag mail that nobody has in hand.

const JUST_NOW_MS = 2000; // the selection moves on when the button files a message
const SETTLE_MS = 500; // for the read mark, or the move, that comes with the flag
const TRIES = 20;

const pause = ms => new Promise(done => setTimeout(done, ms));
let noting = Promise.resolve();

export async function* each(list) {
  yield* list.messages;
  while (list.id) {
    list = await messenger.messages.continueList(list.id);
    yield* list.messages;
  }
}

/** Kept in session storage, because this page is stopped when it is idle. */
export function noteSelection(tab, list) {
  const key = `selected ${tab.id}`;
  const note = async () => {
    const { [key]: last } = await messenger.storage.session.get(key);
    const now = await Array.fromAsync(each(list), message => message.id);
    const left = (last?.left ?? []).filter(({ at }) => Date.now() - at < JUST_NOW_MS);
    left.push({ ids: last?.now ?? [], at: Date.now() });
    await messenger.storage.session.set({ [key]: { now, left } });
  };
  noting = noting.then(note).catch(console.error);
}

export function forgetTab(id) {
  noteSelection({ id }, { messages: [] });
}

async function inHand(id) {
  const asked = Date.now();
  await noting;
  return Object.values(await messenger.storage.session.get()).some(
    ({ now, left }) =>
      now.includes(id) || left.some(({ ids, at }) => ids.includes(id) && asked - at < JUST_NOW_MS)
  );
}

/** It has another id if Thunderbird has moved it. */
async function findAgain(message) {
  const { headerMessageId, subject, author } = message;
  const same = await messenger.messages.get(message.id).catch(() => null);
  const found = same ? [same] : (await messenger.messages.query({ headerMessageId })).messages;
  return found.find(each => each.subject === subject && each.author === author);
}

/** The raw message if the user has set or cleared its flag, else null. */
export async function markedByUser(message, junk) {
  if (!(await inHand(message.id))) {
    return null;
  }
  for (let tries = 0; tries < TRIES; tries++) {
    await pause(SETTLE_MS);
    const now = await findAgain(message);
    if (now?.id === message.id && now.junk !== junk) {
      return null; // taken back since
    }
    if (now && junk && !now.read) {
      return null;
    }
    const raw = now && (await messenger.messages.getRaw(now.id).catch(() => null));
    if (raw) {
      return raw;
    }
  }
  return null;
}
