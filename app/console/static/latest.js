/**
 * Run `task` for the newest call only: one run at a time, and at most one waiting.
 * A task asks `isStale()` after each wait, and shows nothing if a newer call has come.
 */
export function latest(task) {
  let running = false;
  let waiting = false;
  return async () => {
    waiting = true;
    if (running) return;
    running = true;
    try {
      while (waiting) {
        waiting = false;
        await task(() => waiting);
      }
    } finally {
      running = false;
    }
  };
}
