"""What each folder is for, going by the config, then its special-use flag, then its name."""

import unicodedata
from collections.abc import Iterable, Sequence

from filterd.config.accounts import FolderNames
from filterd.folders.model import Folder, Role

INBOX = "INBOX"
_FLAGS: dict[str, Role | None] = {
    "junk": Role.JUNK,
    "spam": Role.JUNK,
    "trash": Role.TRASH,
    "sent": Role.SENT,
    "all": Role.ALL,
    "archive": Role.ARCHIVE,
    "drafts": None,
    "flagged": None,
    "important": None,
}
_NAME_LISTS: dict[Role | None, str] = {
    Role.JUNK: """junk, spam, junk email, junk e-mail, junk mail, junk-e-mail, junkmail,
        spamverdacht, unerwünscht, courrier indésirable, indésirables, éléments
        indésirables, pourriel, pourriels, correo no deseado, no deseado, correo basura, posta
        indesiderata, indesiderata, lixo eletrônico, lixo eletrónico, ongewenste e-mail, ongewenst,
        skräppost, uønsket post, uønsket mail, søppelpost, roskaposti, wiadomości-śmieci,
        nevyžádaná pošta, levélszemét, gereksiz, istenmeyen e-posta, спам, нежелательная почта,
        ανεπιθύμητα, ανεπιθύμητη αλληλογραφία, 垃圾邮件, 垃圾郵件, 迷惑メール, 스팸, 스팸메일함,
        정크 메일, דואר זבל""",
    Role.TRASH: """trash, bin, deleted, deleted items, deleted messages, wastebasket, papierkorb,
        gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
        elementos eliminados, cestino, posta eliminata, lixeira, lixo, itens excluídos, itens
        eliminados, prullenbak, verwijderde items, papperskorg, papperskorgen, borttaget,
        papirkurv, slettet post, slettede elementer, roskakori, poistetut, kosz, elementy usunięte,
        koš, odstraněná pošta, kuka, törölt elemek, çöp kutusu, silinmiş öğeler, корзина,
        удаленные, удалённые, кошик, κάδος, διαγραμμένα, 已删除, 已删除邮件, 垃圾桶, 废件箱,
        刪除的郵件, ゴミ箱, ごみ箱, 削除済みアイテム, 휴지통, 지운 편지함, אשפה""",
    Role.SENT: """sent, sent items, sent mail, sent messages, sent-mail, gesendet, gesendete
        elemente, gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados,
        enviadas, elementos enviados, itens enviados, posta inviata, inviata, inviati, verzonden,
        verzonden items, skickat, sendt, sendt post, sendte elementer, lähetetyt, wysłane, elementy
        wysłane, odeslané, odeslaná pošta, elküldött, gönderilmiş öğeler, отправленные, надіслані,
        απεσταλμένα, 已发送, 已发送邮件, 寄件備份, 送信済み, 送信済みアイテム, 보낸 편지함,
        보낸편지함""",
    Role.ARCHIVE: "archive, archives, archiv, archivo, archivio, arquivo, archief, arkiv, архив",
    None: """drafts, draft, templates, outbox, unsent messages, snoozed, scheduled, entwürfe,
        postausgang, brouillons, borradores, bozze, rascunhos, concepten, utkast, kladder,
        luonnokset, kopie robocze, koncepty, piszkozatok, taslaklar, черновики, чернетки, πρόχειρα,
        草稿, 草稿箱, 下書き, 임시 보관함, 임시보관함""",
}


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


_BULK = ("bulk", "bulk mail")  # Junk at Yahoo, but anybody's newsletters beside a real Junk
_NAMES = {_fold(name): role for role, names in _NAME_LISTS.items() for name in names.split(",")}


def assign(folders: Sequence[Folder], configured: FolderNames) -> dict[str, Role]:
    """The role of each folder that is watched. The best folder of each role comes first."""
    wishes: dict[str, Role | None] = {}
    for role, names in (
        (None, configured.ignore),
        (Role.JUNK, configured.junk),
        (Role.TRASH, configured.trash),
        (Role.SENT, configured.sent),
    ):
        for name in names:
            wishes.setdefault(_fold(name), role)
    ranks = {name: rank for rank, name in enumerate(wishes)}
    found: dict[tuple[str, ...], tuple[int, Role | None, str]] = {}
    for folder in sorted(folders, key=lambda each: (len(each.path), each.name)):
        wished = [name for name in _spellings(folder) if name in wishes]
        flagged = [role for flag, role in _FLAGS.items() if flag in folder.flags]
        above = [found[path][1] for path in _ancestors(folder.path) if path in found]
        if folder.name == INBOX:
            rank, role = 0, Role.INBOX
        elif wished:
            rank, role = ranks[wished[0]], wishes[wished[0]]
        elif flagged:
            rank, role = len(ranks), flagged[0]
        else:
            rank, role = len(ranks) + len(folder.path), _by_name(folder, above)
        found[folder.path if folder.path not in found else ("", folder.name)] = (
            rank,
            role,
            folder.name,
        )
    roles = {name: role for _, role, name in sorted(found.values(), key=lambda e: e[0]) if role}
    if Role.JUNK in roles.values():
        return roles
    bulk = [name for name, role in roles.items() if role is Role.FILED and _fold(name) in _BULK]
    return roles | dict.fromkeys(bulk, Role.JUNK)


def suggested_by(name: str) -> Role | None:
    """What a folder or mbox of this name is likely to hold."""
    return Role.INBOX if name.upper() == INBOX else _NAMES.get(_fold(name))


def missing(folders: Sequence[Folder], configured: FolderNames) -> list[str]:
    """The names in the config that no folder has."""
    known = {name for folder in folders for name in _spellings(folder)}
    names = (*configured.junk, *configured.trash, *configured.sent)
    return [name for name in names if _fold(name) not in known]


def summary(found: dict[str, Role]) -> str:
    parts = []
    for role in (Role.JUNK, Role.TRASH, Role.SENT):
        names = [name for name, its in found.items() if its is role][:3]
        absent = "none yet (it is made when needed)" if role is Role.JUNK else "none"
        parts.append(f"{role.title()}: {', '.join(names) or absent}")
    return "; ".join([*parts, f"{len(found)} watched in all"])


def _spellings(folder: Folder) -> list[str]:
    return [_fold(folder.name), _fold("/".join(folder.path))]


def _ancestors(path: tuple[str, ...]) -> Iterable[tuple[str, ...]]:
    return (path[:depth] for depth in range(1, len(path)))


def _by_name(folder: Folder, above: list[Role | None]) -> Role | None:
    if Role.TRASH in above:
        return Role.TRASH
    if None in above:
        return None
    if Role.JUNK in above:
        return Role.UNCLEAR  # Junk/2025 and Junk/Not spam mean opposite things
    # Deeper down, "Projects/Spam" may well be good mail about spam: it teaches nothing.
    role = _NAMES.get(_fold(folder.path[-1]), Role.SENT if Role.SENT in above else Role.FILED)
    parents = {_fold(name) for name in folder.path[:-1]} - {"inbox", "[gmail]", "[google mail]"}
    if role is Role.JUNK and parents:
        return Role.UNCLEAR
    return Role.ARCHIVE if role is Role.FILED and Role.ARCHIVE in above else role
