"""The yes-or-no facts about a message that a rule can ask for with `trait:`."""

TRAITS = {
    "html": "It has an HTML part",
    "html-only": "It has an HTML part and no plain one",
    "hidden-text": "Its HTML holds more than a preview line of text that a reader cannot see",
    "form": "Its HTML has a form",
    "password-field": "Its HTML asks for a password",
    "script": "Its HTML has a script",
    "frame": "Its HTML embeds another page or an object",
    "image-only": "Its HTML has pictures and next to no text",
    "damaged": "Part of it is malformed or past a limit, and could not be read",
}
