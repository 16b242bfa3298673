"""What every benchmark needs: a timer that is fair to both sides, and a table."""

import time


def best_times(*calls, repeats=7, number=1, clock=time.perf_counter):
    """Least seconds per call of each function, interleaved so that load hits all alike."""
    best = [float("inf")] * len(calls)
    for _ in range(repeats):
        for position, call in enumerate(calls):
            start = clock()
            for _ in range(number):
                call()
            best[position] = min(best[position], (clock() - start) / number)
    return best


def print_table(header, rows):
    """Print rows as Markdown, each as soon as it is ready; floats get three digits."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        cells = (f"{float(f'{v:.3g}'):g}" if isinstance(v, float) else str(v) for v in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
