"""Durable jobs. The database holds all of a job's state, and any worker can take its next turn.

A job goes through three steps, each in a worker:

1. `plan` reads the input and splits the work into chunks.
2. `run` takes a turn on one chunk. Chunks are independent, and run at once on as many workers as there are.
   A turn lasts about `TURN_SECONDS`, and hands back what is left of its chunk as `rest`. Work that must run
   in sequence is therefore a single chunk, whose `rest` is a checkpoint.
3. `finish` reduces the turns' outputs to the job's result.

A step may be begun several times, but is committed once. So it writes nothing itself: it returns its rows,
and a `commit` for any other writes, and these share one transaction with its completion. An `InputError` or
a `StoreError` fails the job with that message. After any other fault the step is tried again, a few times.

To add a kind:

- Write `plan`, `run` and `finish` in a module `tasks`, as `app.jobs.kinds.Kind` describes, and name that
  module in `KINDS`. `app.batches.tasks` is an example.
- In a POST route, pin what the job depends on in a dataclass, and pass it to `app.jobs.starting.start_job`.
  The steps get it back with `decode(TheDataclass, job.order)`.
- In a GET route, return `TheSchema.of(find_job(…))`, where the schema narrows `result` of `schemas.Job`.
  `app.jobs.streaming` serves the rows. Listing, cancelling and deleting need nothing more.
"""
