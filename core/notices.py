"""Messages that accompany a data set or a result. They are plain text, which the renderer escapes."""

from typing import Literal, Self

type Severity = Literal["info", "warning"]


class Notice(str):
    """A message with a stable code and a severity.

    Pages, reports and tests select notices by `code` or `severity`, never by their wording.

    Parameters
    ----------
    code : str
        A snake_case identifier of the kind of message, such as "samples_set_aside".
    text : str
        The message.
    severity : {"info", "warning"}, default="info"
        "info" states what was done. "warning" puts the result in doubt.
    """

    code: str
    severity: Severity

    def __new__(cls, code: str, text: str, severity: Severity = "info") -> Self:
        notice = super().__new__(cls, text)
        notice.code, notice.severity = code, severity
        return notice

    def __reduce__(self) -> tuple[type[Self], tuple[str, str, Severity]]:
        return type(self), (self.code, str(self), self.severity)

    def add_prefix(self, prefix: str) -> Self:
        """Prepend text to the message.

        Parameters
        ----------
        prefix : str
            The text, including any separator.

        Returns
        -------
        Notice
            A new notice with the same code and severity.
        """
        return type(self)(self.code, prefix + self, self.severity)


def coerce_notice(message: str) -> Notice:
    """Convert a plain string to a notice.

    Parameters
    ----------
    message : str
        A `Notice` or plain text.

    Returns
    -------
    Notice
        `message` itself if it is a `Notice`, otherwise an "info" notice with the code "user_note".
    """
    return message if isinstance(message, Notice) else Notice("user_note", message)
