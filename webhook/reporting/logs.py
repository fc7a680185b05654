"""Logs: one JSON object a line, or text for a terminal. Pass structured values as `extra={"fields": {...}}`."""

import logging
import sys
import time

import orjson


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        stamp = f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(record.created))}.{int(record.msecs):03}Z"
        line = {"time": stamp, "level": record.levelname.lower(), "logger": record.name, "message": _message(record)}
        line.update(getattr(record, "fields", ()))
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return orjson.dumps(line, default=str).decode()


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {key}={value!r}" for key, value in getattr(record, "fields", {}).items() if value)
        line = f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower():7} {_message(record)}{fields}"
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


def _message(record: logging.LogRecord) -> str:
    return record.getMessage().encode(errors="replace").decode()


def configure(log_format: str, level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if log_format == "json" else _Text())
    # No line shows these: https://docs.python.org/3/howto/logging.html#optimization
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    # Libraries stay quiet even at debug level: they log URLs and headers, which hold tokens.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("webhook").setLevel(level.upper())
