"""Text without what must not travel: the secrets in web addresses, and the folders of this machine."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

_SCHEME = r"(?:\b\w{2,12}://|\b(?:https?|ftp):[/\\])"  # a Path keeps only one of the slashes
_END = r"""(?=(?:["',:;)}\]]|(?<![/.])\.){0,6}(?:\s|$))"""  # the sentence's own punctuation
# Between quotes, a mistyped address may hold spaces.
_ADDRESS = re.compile(rf'(?<="){_SCHEME}[^"\n]*|{_SCHEME}\S*?{_END}', re.IGNORECASE)
_PARTS = re.compile(r"(\w+:)[/\\]+([^/?#\\]*@)?([^/?#\\]*)([^?#]*)(.*)", re.DOTALL)
_HOST = re.compile(r"([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?")
# What is left to find in an address that lacks its scheme: a user with a password, and a query.
_STRAY = re.compile(r'(?<![^\s"=])[^\s":=]+:[^\s"]*@(?=[\w\[])|(?<=\w)\?[\w.%-]+=[^\s"]*')
_FILE_NAME = re.compile(r"[^;?]*?\.[a-z]\w{0,7}(?=$|[;&?])", re.IGNORECASE)
_FOLDERS = re.compile(
    r'(?<![\w.:/\\~)\]`])(?:[A-Za-z]:|\\|~|\.\.(?:[/\\]\.\.)+)?[/\\](?:(?! )[^/\\\n:"]+(?<! )[/\\])+'
)


def without_secrets(text: str) -> str:
    """Each address keeps only its host and its file's name, as a folder's name can be a token too."""
    return _STRAY.sub("", _ADDRESS.sub(lambda address: _shortened(address[0]), text))


def without_secrets_in_links(text: str) -> str:
    """For prose that is meant to be shown, where a link with no password and no query stays whole."""
    return _ADDRESS.sub(lambda link: _shortened(link[0]) if re.search("[@?#;]", link[0]) else link[0], text)


def file_name_in(url: str) -> str:
    """Empty unless the address ends in a name with an extension: anything else may be a token."""
    parts = _PARTS.match(url)
    name = _FILE_NAME.match(unquote(parts[4]).rpartition("/")[2]) if parts else None
    return name[0] if name else ""


def without_folders(text: str) -> str:
    """Paths start from the working folder. Those outside it keep only their last name."""
    here = re.escape(f"{Path.cwd()}{os.sep}")
    return _FOLDERS.sub(".../", re.sub(rf"(?<![\w./\\]){here}", "", text))


def _shortened(url: str) -> str:
    parts = _PARTS.match(url)
    assert parts
    scheme, user, host, path, rest = parts.groups("")
    # A password that was cut short, or that holds a slash, can pass for a host.
    may_be_password = not user and (not (path or ":" in host) or ("@" in path + rest and "." not in host))
    if may_be_password or not _HOST.fullmatch(host):
        return f"{scheme}//..."
    name = file_name_in(url).replace(" ", "%20")
    if path.strip("/") == name:
        return f"{scheme}//{host}{path}"
    return f"{scheme}//{host}/...{'/' * bool(name)}{name}"
