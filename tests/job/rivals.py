"""Two jobs that are sure to meet in the pool, however the machine schedules them."""
PROGRAM = """
import sys, time
first, last = map(int, sys.argv[1:])
kept = [b"x" * (first << 20)]
time.sleep(0.3)
with open("met", "a") as file:
    file.write("x")
while len(open("met").read()) < 2:
    time.sleep(0.02)
for _ in range(first, last):
    kept.append(b"x" * (1 << 20))
    time.sleep(0.004)
time.sleep(0.2)
"""


def rival(folder, first_mib, last_mib):
    """A shell line that takes the first amount, waits for another to have done so, and grows to the last."""
    (folder / "rival.py").write_text(PROGRAM)
    return f"/usr/bin/python3 rival.py {first_mib} {last_mib}"
