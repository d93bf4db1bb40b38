"""terminal.py COMMAND [AWAITED TYPED]...: runs a shell command at a terminal, and prints what it showed.

The status is the command's, or 99 if an awaited text was never shown.
"""

import os
import pty
import signal
import sys

command, *dialogue = sys.argv[1:]
child, terminal = pty.fork()
if child == 0:
    os.execvp("bash", ["bash", "-c", command])
signal.alarm(120)
unanswered = b""
while True:
    try:
        shown = os.read(terminal, 65536)
    except OSError:
        break
    os.write(1, shown)
    unanswered += shown
    if dialogue and dialogue[0].encode() in unanswered:
        os.write(terminal, dialogue[1].encode())
        dialogue, unanswered = dialogue[2:], b""
status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
sys.exit(99 if dialogue else status)
