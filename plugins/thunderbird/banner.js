// Runs inside each displayed message, and puts the card above spam and unsure mail.
//
// The message's own CSS must not restyle or cover the buttons. So the card is in a closed shadow
// tree and in the top layer, and its host only keeps room for it.

var BANNER_STYLE = `
  :host { all: initial !important; display: block !important; }
  .card { position: absolute; inset: 0 0 auto; width: auto; margin: 0; border-width: 0 0 0 4px; }
  .reason:nth-of-type(n + 3) { display: none; }
  @media print { :host { display: none !important; } }
`;
var bannerHost;

async function showBanner() {
  const verdict = await browser.runtime.sendMessage({ want: "explain", banner: true });
  bannerHost?.remove();
  if (!verdict.label || standing(verdict)[0] === "ham") {
    return;
  }
  const shown = Object.assign(card(verdict), { popover: "manual" });
  const room = element("div", {});
  bannerHost = element("filterd-banner", {});
  bannerHost
    .attachShadow({ mode: "closed" })
    .append(element("style", {}, CARD_STYLE + BANNER_STYLE), room, shown);
  document.body.before(bannerHost);
  shown.showPopover();
  new ResizeObserver(() => (room.style.height = `${shown.offsetHeight}px`)).observe(shown);
}

browser.storage.local.onChanged.addListener(showBanner);
showBanner();
