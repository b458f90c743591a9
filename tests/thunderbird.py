"""The real Thunderbird, headless, driven through Marionette. It reaches only loopback."""

import json
import os
import subprocess
from contextlib import ExitStack

from listening import free_port
from marionette_driver.addons import Addons
from marionette_driver.marionette import Marionette
from support import until

QUIET = {
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.blocklist.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.update.enabled": False,
    "mail.inappnotifications.enabled": False,
    "mail.rights.override": True,
    "mail.shell.checkDefaultClient": False,
    "mail.spotlight.firstRunDone": True,
    "mailnews.start_page.enabled": False,
    "mailnews.start_page_override.mstone": "ignore",
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.forceResolve": "127.0.0.1",  # whatever these miss still goes nowhere
    "offline.autoDetect": False,
    "network.manage-offline-status": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "mail.biff.show_alert": False,
    "mail.biff.play_sound": False,
    "mailnews.database.global.indexer.enabled": False,
    "mailnews.ui.junk.firstuse": False,
}
PRELUDE = """
const tabmail = document.getElementById("tabmail"), pane = tabmail.tabInfo[0].chromeBrowser.contentWindow;
const reader = pane.messageBrowser.contentWindow;
const server = n => MailServices.accounts.getAccount(`account${n}`).incomingServer;
const folder = (n, name) => server(n).rootFolder.descendants.find(f => f.name.toLowerCase() == name);
const headers = (n, name) => [...(folder(n, name)?.messages ?? [])];
const header = (n, name, id) => headers(n, name).find(each => each.messageId == id);
const banner = () => reader.getMessagePaneBrowser().contentDocument
    ?.querySelector("filterd-banner")?.openOrClosedShadowRoot.querySelector(".card");
const toolbarButton = () => reader.document.querySelector("[id$=messageDisplayAction-toolbarbutton]");
const plugin = () => WebExtensionPolicy.getActiveExtensions()
    .find(each => each.name == "filterd").extension;
const extensionPage = name => [...plugin().views]
    .find(view => view.uri?.spec.endsWith(name))?.xulBrowser;
"""  # noqa: E501


def account(number, kind, port, login, name):
    server = {"type": kind, "hostname": "127.0.0.1", "port": port, "userName": login, "name": name}
    server |= {"socketType": 0, "authMethod": 3, "login_at_startup": False, "spamLevel": 0}
    server |= {"check_new_mail": False, "use_idle": False}
    return {
        f"mail.account.account{number}.server": f"server{number}",
        f"mail.account.account{number}.identities": f"id{number}",
        f"mail.identity.id{number}.useremail": "me@home.example",
        "mail.accountmanager.accounts": ",".join(f"account{n + 1}" for n in range(number)),
        "mail.accountmanager.defaultaccount": "account1",
    } | {f"mail.server.server{number}.{key}": value for key, value in server.items()}


class Thunderbird:
    def __init__(self, home, xpi, prefs):
        self.home, self.xpi, self.port = home, xpi, free_port()
        prefs = QUIET | prefs | {"marionette.port": self.port}
        (home / "profile").mkdir()
        (home / "profile/user.js").write_text(
            "".join(f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in prefs.items())
        )

    def __enter__(self):
        with ExitStack() as stack:
            flags = ["--headless", "--marionette", "--remote-allow-system-access", "--no-remote"]
            process = subprocess.Popen(
                ["thunderbird", *flags, "--profile", self.home / "profile"],
                env=os.environ | {"HOME": str(self.home), "MOZ_CRASHREPORTER_DISABLE": "1"},
                stdout=stack.enter_context((self.home / "thunderbird.log").open("w")),
                stderr=subprocess.STDOUT,
                process_group=0,
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, 9)
            self.driver = driver = Marionette("127.0.0.1", self.port)
            driver.raise_for_port(timeout=120)
            driver.start_session()
            stack.callback(driver.delete_session, send_request=False)
            driver.set_context("chrome")
            ready = "return !!document.getElementById('tabmail')?.currentAbout3Pane?.messageBrowser"
            until(lambda: driver.execute_script(ready, sandbox="system"), 60)
            self.run(
                "for (const each of MailServices.accounts.allServers) each.password = 'secret';"
                "server(1).performExpand(null)"
            )
            Addons(driver).install(str(self.xpi))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, script, *args):
        """In the main window, where PRELUDE's names and `args` are defined."""
        script = f"const args = arguments; {PRELUDE}; return (async () => {{ {script} }})()"
        return self.driver.execute_script(script, args, sandbox="system")

    def in_page(self, name, script):
        """In one of the plugin's own pages, as soon as that is open. Returns the script's value."""
        until(lambda: self.run("return !!extensionPage(args[0])", name))
        frame = f"""
            const value = (document => {{ {script} }})(content.document);
            sendAsyncMessage("answer", value ?? null)"""
        return self.run(
            """const manager = extensionPage(args[0]).messageManager;
            return new Promise(done => {
                manager.addMessageListener("answer", function heard({data}) {
                    manager.removeMessageListener("answer", heard); done(data) });
                manager.loadFrameScript("data:," + encodeURIComponent(args[1]), false) })""",
            name,
            f"{{ {frame} }}",
        )

    def fetch(self, number, name, message_id):
        """Waits until that folder of account `number` has the message."""
        script = """const f = folder(args[0], args[1]);
            if (header(...args)) return true;
            if (f?.server.type == "imap") f.updateFolder(null);
            else if (f && args[1] == "inbox" && !f.server.serverBusy)
                f.server.getNewMessages(f, window.msgWindow, null);
            await new Promise(done => window.setTimeout(done, 200))"""
        until(lambda: self.run(script, number, name, message_id))

    def show(self, number, name, message_id):
        self.fetch(number, name, message_id)
        self.run("tabmail.switchToTab(0); pane.displayFolder(folder(...args).URI)", number, name)
        script = """const at = pane.gDBView?.findIndexOfMsgHdr(header(...args), true);
            if (at < pane.gDBView?.rowCount && pane.threadTree.selectedIndex != at)
                pane.threadTree.selectedIndex = at;
            return reader.gMessage?.messageId == args[2] && reader.msgLoaded"""
        until(lambda: self.run(script, number, name, message_id))

    def banner(self):
        return self.run("return banner()?.textContent")

    def press(self, text):
        script = """const button = [...banner()?.querySelectorAll("button") ?? []]
            .find(each => each.textContent == args[0]); button?.click(); return !!button"""
        until(lambda: self.run(script, text))
