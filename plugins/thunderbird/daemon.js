// Talks to the daemon. Every failure is an Error whose message can be shown to the user.

const PATIENCE_MS = 20_000;
const PAIRING = /filterd\+(http:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):\d{1,5})\/#([\w.~%-]+)/;

export class Unreachable extends Error {}

/** From the line that `filterd web --pair` prints, however the terminal has wrapped it. */
export function readPairing(pasted) {
  const [, address, token] = PAIRING.exec(pasted.replace(/\s/g, "")) ?? [];
  if (!token) {
    throw new Error("That is not a pairing line. It starts with filterd+http://127.0.0.1");
  }
  return { address, token };
}

export async function storedPairing() {
  const { pairing } = await messenger.storage.local.get("pairing");
  if (!pairing) {
    throw new Unreachable("The plugin is not paired with filterd yet.");
  }
  return pairing;
}

export async function call(name, { method = "POST", body, pairing } = {}) {
  const { address, token } = pairing ?? (await storedPairing());
  let response, answer;
  try {
    response = await fetch(`${address}/api/${name}?client=thunderbird`, {
      method,
      body,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "message/rfc822" },
      credentials: "omit",
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    throw new Unreachable("filterd is not running. Your mail works as usual.");
  }
  if (response.status === 401) {
    throw new Unreachable("filterd does not know this pairing. Pair the plugin again.");
  }
  if (!response.ok) {
    throw new Error(answer.error);
  }
  return answer;
}
