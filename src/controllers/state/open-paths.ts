import type { Run } from '../../runtime/reconciler.js';
import type { Environment } from '../context.js';

// A request keeps the path that it was admitted with, and a CRD's watches keep their converter for 5 s.
const SHORTEST_LINGER = 10_000;

/** The paths that one reconciler keeps open on this replica. */
export class OpenPaths {
  private readonly paths = new Set<string>();

  constructor(private readonly serving: Pick<Environment['serving'], 'openPath' | 'closePath'>) {}

  /** Any other path closes once every API server has had `settleTime` to leave it. */
  keep(run: Pick<Run, 'elapsed'>, needed: string[], settleTime = 0): void {
    const unneeded = new Set(this.paths);
    for (const path of needed) {
      if (!this.paths.has(path)) this.serving.openPath(path);
      this.paths.add(path);
      unneeded.delete(path);
    }
    const linger = Math.max(settleTime, SHORTEST_LINGER);
    this.close([...unneeded].filter((path) => run.elapsed(`unneeded ${path}`, linger)));
  }

  /** With no argument, closes all. */
  close(paths = [...this.paths]): void {
    for (const path of paths) {
      this.paths.delete(path);
      this.serving.closePath(path);
    }
  }
}
