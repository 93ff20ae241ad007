"""The compiled recursions.

A *belief* is a vector over states. A positive entry is a probability, zero is impossible, and a
negative entry is the logarithm of a probability too small to hold. So the usual update takes no
logarithms, and a state that trails by 1,000 nats can still win later.
"""

import math

import numpy as np
from numba import njit

from rtdecode.arrays import Floats, Ints
from rtdecode.inference.graph import FAN, FUNNEL, Adjacency

# Sums above this are unaffected by terms that were lost to underflow or left out as logarithms.
RELIABLE = 1e-200
SMALLEST = 1e-250
LOG_SMALLEST = math.log(SMALLEST)
NEGLIGIBLE = 40.0  # nats behind, at which a term no longer changes a sum of doubles

# Reordered sums vectorise. Infinities must keep their meaning, so other fast-math flags stay off.
compiled = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


@compiled
def _log_of(entry: float) -> float:
    if entry > 0:
        return math.log(entry)
    return entry if entry < 0 else -math.inf


@compiled
def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low <= high - NEGLIGIBLE else high + math.log1p(math.exp(low - high))


@compiled
def shift_rows(evidence: Floats, shifted: Floats) -> float:
    """Makes each row's largest entry 0, and returns the total taken off."""
    total = 0.0
    for t in range(len(evidence)):
        high = -math.inf
        for o in range(evidence.shape[1]):
            high = evidence[t, o] if evidence[t, o] > high else high
        if high == -math.inf:
            return high
        for o in range(evidence.shape[1]):
            shifted[t, o] = evidence[t, o] - high
        total += high
    return total


@compiled
def sum_paths(
    ahead: Adjacency,
    behind: Adjacency,
    least_p: float,
    evidence: Floats,
    factors: Floats,
    beliefs: Floats,
) -> float:
    """Fills beliefs[1:] (T, states) from beliefs[0], and returns the log-likelihood.

    `factors` is the exponential of `evidence` (T, operators) with its rows shifted. With the
    adjacencies swapped, this is the backward recursion.
    """
    first, far, operator, p, _, layout = ahead
    first_in, _, operator_in, p_in, _, layout_in = behind
    n_states = beliefs.shape[1]
    log_likelihood, scale = 0.0, 1.0
    for t in range(len(evidence)):
        least_factor = 1.0
        for o in range(evidence.shape[1]):
            if factors[t, o] < least_factor and evidence[t, o] > -math.inf:
                least_factor = factors[t, o]
        least_belief = 1.0
        for s in range(n_states):
            beliefs[t + 1, s] = 0.0
            entry = beliefs[t, s] if beliefs[t, s] != 0 else 1.0
            least_belief = entry if entry < least_belief else least_belief
        funnels = layout_in == FUNNEL and least_belief > 0
        for s in range(n_states):
            if funnels:
                begin, end, total = first_in[s], first_in[s + 1], 0.0
                for j in range(np.uint64(end - begin)):
                    total += beliefs[t, j] * p_in[begin + j]
                if end > begin:
                    beliefs[t + 1, s] = total * factors[t, operator_in[begin]]
                continue
            weight, begin, end = beliefs[t, s], first[s], first[s + 1]
            if weight <= 0 or end == begin:
                continue
            if layout == FAN:
                to, by = np.uint64(far[begin]), np.uint64(operator[begin])
                for j in range(np.uint64(end - begin)):
                    beliefs[t + 1, to + j] += weight * p[begin + j] * factors[t, by + j]
            else:
                for e in range(begin, end):
                    beliefs[t + 1, far[e]] += weight * p[e] * factors[t, operator[e]]
        if least_belief * least_p * least_factor < RELIABLE:
            log_total = _redo_small_sums(behind, evidence[t], beliefs[t], beliefs[t + 1])
            if log_total == -math.inf:
                return -math.inf
            log_likelihood += log_total
            continue
        total = 0.0
        for s in range(n_states):
            total += beliefs[t + 1, s]
        if total == 0:
            return -math.inf
        inverse = 1 / total
        for s in range(n_states):
            beliefs[t + 1, s] *= inverse
        scale *= total
        if not 1e-100 < scale < 1e100:
            log_likelihood, scale = log_likelihood + math.log(scale), 1.0
    return log_likelihood + math.log(scale)


@compiled
def _redo_small_sums(behind: Adjacency, evidence: Floats, before: Floats, sums: Floats) -> float:
    """Recomputes in logarithms what may have underflowed, normalises, and returns the log total."""
    first, far, operator, _, log_p, _ = behind
    logs, log_before = np.empty(len(sums)), np.empty(len(sums))
    large, log_total, shift = 0.0, -math.inf, -math.inf
    for value in evidence:
        shift = max(shift, value)
    for s in range(len(sums)):
        log_before[s] = _log_of(before[s])
    for s in range(len(sums)):
        if sums[s] >= RELIABLE:
            large += sums[s]
            continue
        log_sum = -math.inf
        for e in range(first[s], first[s + 1]):
            term = log_before[far[e]] + log_p[e] + (evidence[operator[e]] - shift)
            log_sum = _log_add(log_sum, term)
        logs[s], log_total = log_sum, _log_add(log_total, log_sum)
    log_total = _log_add(log_total, _log_of(large))
    inverse = math.exp(-log_total)
    for s in range(len(sums)):
        if sums[s] >= RELIABLE:
            sums[s] *= inverse
        elif logs[s] == -math.inf:
            sums[s] = 0.0
        else:
            share = logs[s] - log_total
            sums[s] = share if share < LOG_SMALLEST else math.exp(share)
    return log_total


@compiled
def operator_shares(ahead: Adjacency, before: Floats, after: Floats, logs: Floats) -> None:
    """Sets logs[t, o] to log of the sum of before[t, source] p after[t, target] over o's edges."""
    first, far, operator, p, log_p, _ = ahead
    n_states, n_operators = before.shape[1], logs.shape[1]
    sums = np.empty(n_operators)
    for t in range(len(logs)):
        for o in range(n_operators):
            sums[o] = 0.0
        for s in range(n_states):
            if before[t, s] > 0:
                for e in range(first[s], first[s + 1]):
                    sums[operator[e]] += before[t, s] * p[e] * max(after[t, far[e]], 0.0)
        doubtful = False
        for o in range(n_operators):
            logs[t, o] = math.log(sums[o]) if sums[o] >= RELIABLE else -math.inf
            doubtful |= sums[o] < RELIABLE
        if not doubtful:
            continue
        for s in range(n_states):
            if before[t, s] != 0:
                for e in range(first[s], first[s + 1]):
                    o = operator[e]
                    if sums[o] < RELIABLE and after[t, far[e]] != 0:
                        term = _log_of(before[t, s]) + log_p[e] + _log_of(after[t, far[e]])
                        logs[t, o] = _log_add(logs[t, o], term)


@compiled
def best_scores(ahead: Adjacency, behind: Adjacency, evidence: Floats, scores: Floats) -> None:
    """Fills scores[1:] (T, states) with the log score of the best path into each state."""
    first, far, operator, _, log_p, layout = ahead
    first_in, _, operator_in, _, log_p_in, layout_in = behind
    for t in range(len(evidence)):
        if layout_in == FUNNEL:
            for s in range(scores.shape[1]):
                begin, end, best = first_in[s], first_in[s + 1], -math.inf
                for j in range(np.uint64(end - begin)):
                    new = scores[t, j] + log_p_in[begin + j]
                    best = new if new > best else best
                scores[t + 1, s] = best + evidence[t, operator_in[begin]] if end > begin else best
            continue
        for s in range(scores.shape[1]):
            scores[t + 1, s] = -math.inf
        for s in range(scores.shape[1]):
            score, begin, end = scores[t, s], first[s], first[s + 1]
            if score == -math.inf or end == begin:
                continue
            if layout == FAN:
                to, by = np.uint64(far[begin]), np.uint64(operator[begin])
                for j in range(np.uint64(end - begin)):
                    new, old = score + log_p[begin + j] + evidence[t, by + j], scores[t + 1, to + j]
                    scores[t + 1, to + j] = new if new > old else old
            else:
                for e in range(begin, end):
                    new, old = score + log_p[e] + evidence[t, operator[e]], scores[t + 1, far[e]]
                    scores[t + 1, far[e]] = new if new > old else old


@compiled
def trace_back(behind: Adjacency, evidence: Floats, scores: Floats, state: int, path: Ints) -> None:
    """Fills `path` with the best edges into `state`, as positions in `behind`."""
    first, far, operator, _, log_p, _ = behind
    for t in range(len(evidence) - 1, -1, -1):
        best, chosen = -math.inf, first[state]
        for e in range(first[state], first[state + 1]):
            score = scores[t, far[e]] + log_p[e] + evidence[t, operator[e]]
            best, chosen = (score, e) if score > best else (best, chosen)
        path[t] = chosen
        state = int(far[chosen])
