"""The evidence that a sweep would have left on a server with known times, made without a clock."""

import copy
import heapq
import random

from quick_host import stored

RUNG = "sweep-split"  # of a stored run: requests of 64 and 8 tokens, at concurrency 2
SETUP, POINT = "evidence/setup.json", "evidence/c2/point.json"
REQUESTS, GAPS = "evidence/c2/requests.jsonl", "evidence/c2/gaps.txt"
MS = 1_000_000
DECODE_MS = 7  # a token each millisecond


def record(template, index, sent_ms, ttft_ms, due_ms=None, decode_ms=DECODE_MS):
    line = copy.deepcopy(template)
    first, last = round(ttft_ms * MS), round((ttft_ms + decode_ms) * MS)
    due_ns = round((sent_ms if due_ms is None else due_ms) * MS)
    line.update(index=index, cluster=index, due_ns=due_ns, sent_ns=round(sent_ms * MS))
    line.update(first_choice_ns=first, last_choice_ns=last)
    line["reply"].update(first_token_ns=first, first_answer_ns=first)
    line["reply"].update(last_token_ns=last, end_ns=last)
    return line


def cut_off(line, after_ms, chunks=0):
    """It was open at the close. With `chunks`, it was still streaming."""
    reply = line["reply"]
    line["unfinished"] = True
    reply.update(outcome="timeout", end_ns=round(after_ms * MS), chunks=chunks, completion_tokens=0)
    reply["last_token_ns"] = reply["end_ns"] - MS
    if not chunks:
        del reply["first_token_ns"], reply["last_token_ns"]
    return line


def in_order_of_ending(lines):
    return sorted(lines, key=lambda line: line["sent_ns"] + line["reply"]["end_ns"])


def point(make_lines, open_loop=False, duration_s=None):
    """`make_lines` gets a stored request as its template."""
    evidence = stored(RUNG)
    evidence[REQUESTS] = in_order_of_ending(make_lines(evidence[REQUESTS][0]))
    evidence[GAPS] = "1000 1000 1000 1000 1000 1000 1000\n"
    evidence[POINT].update(sent=len(evidence[REQUESTS]), counters_before=[], counters_after=[])
    evidence[SETUP]["workload"]["open_loop"] = open_loop
    if duration_s:
        evidence.options["duration_s"] = evidence[SETUP]["workload"]["duration_s"] = duration_s
    return evidence


def open_queue(template, n, seed, busy, poisson=True, service_ms=10):
    """One server with exponential service. It starts in the steady state of Poisson arrivals."""
    chance, now, lines = random.Random(seed), 0, []
    free_at = chance.expovariate((1 - busy) / service_ms) * (chance.random() < busy)
    for index in range(n):
        free_at = max(free_at, now) + chance.expovariate(1 / service_ms)
        lines.append(record(template, index, now, free_at - now))
        now += chance.expovariate(busy / service_ms) if poisson else service_ms / busy
    return lines


def closed_loop(template, n, ttft_ms, lanes=2):
    """`ttft_ms` gets the moment of sending."""
    free, lines = [0.0] * lanes, []
    for index in range(n):
        now = heapq.heappop(free)
        wait = ttft_ms(now)
        lines.append(record(template, index, now, wait))
        heapq.heappush(free, now + wait + DECODE_MS)
    return lines
