"""Builds raw mail for the tests of reading, rules and trust."""

import base64


def letter(body="Hello.", *, html=None, attach=None, **headers):
    """`From="a@example.org"`, `List_Id=...`; a list gives a header several times."""
    headers = {"From": "office@example.com", "To": "me@example.org", "Subject": "Hi"} | headers
    head = "".join(
        f"{name.replace('_', '-')}: {value}\n"
        for name, values in headers.items()
        for value in (values if isinstance(values, list) else [values])
    )
    kind = "plain" if html is None else "html"
    text = f"Content-Type: text/{kind}; charset=utf-8\n\n{body if html is None else html}\n"
    if attach is None:
        return (head + text).encode()
    name, content = attach
    return (
        f"{head}Content-Type: multipart/mixed; boundary=b\n\n--b\n{text}--b\n"
        "Content-Type: application/octet-stream\nContent-Transfer-Encoding: base64\n"
        f'Content-Disposition: attachment; filename="{name}"\n\n'
        f"{base64.encodebytes(content).decode()}--b--\n"
    ).encode()
