headroom-replay(1)

# NAME

headroom-replay - try the forecasts, a policy or booking on past jobs

# SYNOPSIS

```
headroom replay [OPTION]... TRACE
```

# DESCRIPTION

```
headroom export | headroom replay -
headroom import --print sacct.txt | headroom replay --policy new.conf -
```

*replay* runs a trace through the predictor on a simulated clock. It starts from
an empty history and touches no stored one. At each moment the predictor knows
only the jobs that had ended and the checkpoints of those still running, with
the same bounded curves that a live run keeps. *requested\_memory* and
*requested\_walltime* are the ceilings to warn about, with any recorded ceiling
on a further resource. Parts are merged first. A job's *output* is read for
progress, each piece at its own time.

# THE SUMMARY

Jobs
	How many there were, and how many had similar runs before they started.

Memory
	GiB-hours used and granted, what grants save against reserving each job's
	limit, and how often a sample was above its grant. It covers the jobs that
	have curves.

Warnings
	For memory, time and any further resource with a ceiling: the jobs that
	reached their limit, the warnings that were right, how early they came, and
	those missed or wrong.

Chances
	How often completed jobs stayed within the amounts that were given chances
	of 50, 80 and 95% before the start.

Forecasts
	How often the p50 from before the start was within 25%, and how often the
	p90 held.

Requests
	For memory and for time, had *submit* set the requests: the jobs lowered,
	what that saves of their owners' requests, the jobs retried, the core-hours
	lost, and the jobs raised.

The requests' figures cover the jobs that completed within their owner's
request. Every try counts toward what is reserved. A try that is too small is
lost whole: all of the run time for memory, and its limit for time. A real job
usually runs out of memory sooner.

# EVERY REQUEST

*--requests* prints one line for each job, with the requests that *submit* would
have tried in turn, in bytes and seconds. It knows only what had happened by the
job's *submit*.

```
{"id":"7","memory":[2147483648],"walltime":[],"booking":{"memory":1610612736,"walltime":null}}
```

The owner's own request follows the last, and an empty list leaves it alone. A
figure above the owner's is a raise. After the first 1,000 jobs, the largest
request so far stands for the queue's limit. Every job is taken to allow a
retry, and is learnt as the trace recorded it.

*booking* is what a scheduler would need to set aside for the job if it could
top the job up in place of killing it. It is the booking as of the job's
*start*. *null* leaves the owner's figure.

# A SIMULATED CLUSTER

```
headroom replay --cluster 8,64,512G trace.jsonl
```

This says what a cluster of 8 nodes, each with 64 cores and 512 GiB, would gain
if it packed its jobs by their bookings and not by their requests. The jobs are
run with a queue that is always full, which gives the work done, and then as
they were submitted, which gives the wait in the queue. The first lines say so
if cores run out before memory does.

- The jobs are those that completed on one node, with a known peak within their
  owner's request. The rest are left out.
- The scheduler sees the oldest 200 jobs, and keeps one node for the oldest that
  does not fit. It does not go by time limits.
- A job's need follows its curve. With no curve, it climbs steadily to the peak
  over the first 30% of the run.
- Each node decides with the same code as a real one. Its top-ups take one core,
  and no time.
- "Time held" is the time that jobs waited on their nodes, as a share of their
  work. It includes the waits of the "starts delayed", which are the jobs that a
  node made wait before their scripts began.

# EVERY FORECAST

*--forecasts* prints one line for each job, as it ends:

```
{"id":"7","grant":[...],"peak_p50":[...],"peak_p90":[...],"runtime_p50":[...],"runtime_p90":[...],
 "memory_warning_at":41,"time_warning_at":null}
```

Each list has one element more than the job has samples. Element 0 is from
before the start (at *submit*, if given), and element i from just after sample
i. Run times are of the whole run. A forecast with nothing to go on is *null*; a
grant never is. A job with a series of a further resource also gets *NAME\_p50*,
*NAME\_p90* and *NAME\_warning\_at*, such as *processes\_p50*. With
*--no-matching*, runs are learnt without their curves, which shows what matching
adds.

# TRYING A POLICY

With *--policy FILE*, a job's *requested\_\** are its requests, and the policy
sets its ceilings and its level of action. A job that passes a ceiling ends
there, and the predictor learns it as killed. The summary then adds, for each
line of the policy that ended jobs:

ended
	The jobs that the line would have ended, and how many of them completed in
	the trace.

warned
	How many were warned beforehand.

early
	How many *on\_overrun = kill* ended on a forecast, and how many of those
	would have finished in time.

lost
	The core-hours that they had used.

Only *max\_memory*, *max\_time*, *max\_growth*, *action* and *on\_overrun* are
tried. Limits on CPUs, swap, processes and whole users are not, since a trace
does not say how jobs would have run under them. A job with a peak and no curve
is taken to pass its memory ceiling at its end. Groups are looked up on this
machine.

# LIMITS

The whole trace is held in memory: 32 bytes for each sample, besides the runs
themselves. The predictor keeps the latest 200,000 runs.

# SEE ALSO

*headroom*(1), *headroom-formats*(5), *headroom-policy*(5)
