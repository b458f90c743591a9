// The verdict, its reasons and the four buttons, for the banner and the popup alike.
// Whatever comes from the daemon or the mail goes in as text.

var CARD_STYLE = `
  .card {
    --tone: light-dark(#17693c, #7fd5a0); --back: light-dark(#e4f4ea, #16321f);
    display: flex; flex-wrap: wrap; align-items: center; gap: 3px 16px; padding: 7px 12px;
    border-left: 4px solid var(--tone); background: var(--back); color: light-dark(#1b2027, #e7eaee);
    color-scheme: light dark; font: 13px/1.4 system-ui, sans-serif; direction: ltr;
  }
  .card.spam { --tone: light-dark(#b3261e, #ff9c94); --back: light-dark(#fdeceb, #3b1f1f); }
  .card.unsure { --tone: light-dark(#855400, #efc46c); --back: light-dark(#fdf2d9, #382d15); }
  .card strong { flex: auto; color: var(--tone); font-size: 14px; }
  .card .reasons { flex-basis: 100%; order: 1; overflow-wrap: anywhere; }
  .card .buttons { display: flex; flex-wrap: wrap; gap: 6px; }
  .card button {
    padding: 3px 10px; border: 1px solid light-dark(#848d99, #6b7583); border-radius: 6px;
    background: light-dark(#fff, #1b2027); color: inherit; font: inherit; cursor: pointer;
  }
  .card button:hover { border-color: var(--tone); color: var(--tone); }
  .card button:disabled { opacity: .5; cursor: default; }
  .card [role=alert] { flex-basis: 100%; order: 2; font-weight: 600; }
  .card div:empty { display: none; }
`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The user's own word counts most, then what filterd said when the message came. */
function standing({ said, decided, label }) {
  if (said) {
    return [said, `You marked this as ${said === "spam" ? "spam" : "not spam"}.`];
  }
  if (decided === "spam" && label !== "spam") {
    return ["unsure", "filterd took this for spam, but would not today."];
  }
  const words = { spam: "looks like spam", unsure: "may be spam", ham: "looks like good mail" };
  return [label, `This ${words[label]}.`];
}

/** `done` is called once a correction has been made. */
function card(verdict, done) {
  const [tone, headline] = standing(verdict);
  const problem = element("div", { role: "alert" });
  const buttons = [
    ["spam", "Spam", "Learn this as spam, and move it to Junk"],
    ["ham", "Not spam", "Learn this as good mail, and take it out of Junk"],
    ["allow", "Always allow", `Not spam, and never junk mail from ${verdict.sender}`],
    ["block", "Block", `Spam, and always junk mail from ${verdict.sender}`],
  ].map(([action, text, title]) => {
    const button = element("button", { title }, text);
    button.addEventListener("click", async () => {
      buttons.forEach(each => (each.disabled = true));
      const request = { want: "correct", id: verdict.id, action };
      const { error } = await browser.runtime.sendMessage(request);
      buttons.forEach(each => (each.disabled = false));
      problem.textContent = error ?? "";
      if (!error) {
        done?.();
      }
    });
    return button;
  });
  const reasons = verdict.summary.map(text => element("span", { className: "reason" }, ` ${text}.`));
  return element(
    "section",
    { className: `card ${tone}`, ariaLabel: "filterd" },
    element("strong", {}, headline),
    element("div", { className: "reasons" }, ...reasons),
    element("div", { className: "buttons" }, ...buttons),
    problem
  );
}
