"""URLs as they may be shown."""

import re
from urllib.parse import quote

from haarvest._batch.sources.folders import is_media

# People paste passwords that hold a slash, ? or # without escaping them. A colon before a port is no password's.
_UNESCAPED_PASSWORD = r"(?<=://)[^/@:\[]*:(?!\d*(?:[/?:\s]|$))\S*(?=@)"
_PASSWORD = re.compile(
    rf"{_UNESCAPED_PASSWORD}@|(?<=://)[^/@:]*:[^/]*@|(?:(?<=http://)|(?<=https://))[^/?#\s]*@", re.IGNORECASE
)
_PARAMETER = re.compile(r"(?<=[?&])([^=&\s]+)=([^&#\s'\"]+)")
# Dates are hidden with the secrets, so that a URL keeps its name when it is signed again.
_SECRET = re.compile(
    r"sig|token|key|secret|pass|pwd|auth|credential|policy|hmac|jwt|expires|^x-|^s[et]$", re.IGNORECASE
)
_PASSWORD_IN_PATH = re.compile(r"(pass(?:word|wd)?|pwd|pas)=[^&\s]+", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """Return the text without the passwords, signatures and tokens of its URLs."""

    def hidden(match: re.Match[str]) -> str:
        return f"{match[1]}=***" if _SECRET.search(match[1]) and not is_media(match[2]) else match[0]

    return _PARAMETER.sub(hidden, _PASSWORD.sub("", text))


def stream_name(url: str) -> str:
    """Return a stream's URL without its secrets. Some cameras take theirs in the path, as in /user=a_password=b."""
    # Only on the web is an @ after a slash likelier to be in the path than to end a password.
    login = r"(?<=://)[^/?#]*@" if url.lower().startswith("http") else r"(?<=://).*@"
    return _PASSWORD_IN_PATH.sub(r"\1=***", without_secrets(re.sub(login, "", escaped(url), count=1)))


def escaped(url: str) -> str:
    """Return the URL with the marks in its password escaped, so that no part of that is taken for a host."""
    return re.sub(_UNESCAPED_PASSWORD, lambda match: quote(match[0], safe=":%"), url, count=1)
