from support.in_process import as_the_user  # noqa: F401
from support.live import live  # noqa: F401
