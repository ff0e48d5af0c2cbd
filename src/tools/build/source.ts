import { messageOf } from '../../common/errors.js';
import { versionsOf } from '../../common/files.js';
import type { Bundle } from './bundle.js';

/** Loads esbuild on demand: the image has none, and its help lists `build` too. */
export const loadBundler = (): Promise<typeof import('./bundle.js')> =>
  import('./bundle.js').catch((error: unknown) => {
    throw new Error(`compiling a plugin needs the npm package, which brings esbuild: ${messageOf(error)}`);
  });

/** After a failure the files are not known: the cure may be in one that was never read. */
const RETRY = 500;

/** A plugin's source file, and the module that it compiles to. */
export class PluginSource {
  /** Of the last compilation that worked. */
  code = '';
  private inputs: string[] = [];
  private last?: { result: Bundle; versions: string; expires: number };

  constructor(
    readonly name: string,
    private readonly cwd: string,
  ) {}

  /** Compiles it, unless none of its files has changed. */
  async compile(): Promise<Bundle> {
    // Taken first, so that an edit during the compilation is seen next time.
    const versions = await versionsOf(this.inputs);
    if (this.last?.versions === versions && performance.now() < this.last.expires) return this.last.result;
    const { bundle } = await loadBundler();
    const result = await bundle(this.name, { cwd: this.cwd, anySize: true });
    const expires = result.code === undefined ? performance.now() + RETRY : Infinity;
    this.last = { result, versions, expires };
    this.code = result.code ?? this.code;
    this.inputs = result.inputs ?? this.inputs;
    return result;
  }
}
