// Linux counts for each thread how often it touched a new page. That can be read while the thread is busy.
import { readFileSync, readlinkSync } from 'node:fs';

/** The calling thread's folder in /proc, if there is one. */
export function ownProcFolder(): string | undefined {
  try {
    return `/proc/${readlinkSync('/proc/thread-self')}`;
  } catch {
    return undefined;
  }
}

/** 0 once the thread has ended. */
export function pageFaultsIn(procFolder: string): number {
  try {
    // `minflt` in proc_pid_stat(5). The name before it is in brackets, and may have spaces.
    const stat = readFileSync(`${procFolder}/stat`, 'utf8');
    return Number(stat.slice(stat.lastIndexOf(')') + 2).split(' ')[7]);
  } catch {
    return 0;
  }
}
