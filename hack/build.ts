import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { build, type Plugin } from 'esbuild';

// The library stays a tree of modules with declarations, and shares its dependencies with its user.
rmSync('dist/lib', { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '--project', 'tsconfig.build.json'], { stdio: 'inherit' });

// KubeConfig imports the index of client-node's generated API, whose package does not say that it can be left out.
const withoutGeneratedApi: Plugin = {
  name: 'without-generated-api',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\./ }, ({ resolveDir, path }) => {
      const file = resolve(resolveDir, path);
      return /client-node.dist.gen./.test(file) ? { path: file, sideEffects: false } : undefined;
    }),
};

// The command is one file: it starts faster and holds less memory than the modules it is made of.
await build({
  entryPoints: { webhookset: 'src/cli/main.ts' },
  outdir: 'dist',
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // V8 keeps the source in memory, at two bytes a character if any comment is not ASCII. Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: 'linked',
  alias: {
    // Only KubeConfig is used. The package's index also loads WebSockets, tar and JSONPath.
    '@kubernetes/client-node': createRequire(import.meta.url).resolve(
      '@kubernetes/client-node/dist/config.js',
    ),
    // node-fetch 2 brings its own URL, with a large Unicode table and the deprecated punycode module.
    'whatwg-url': 'node:url',
  },
  // Bundled CommonJS dependencies still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  plugins: [withoutGeneratedApi],
  logLevel: 'warning',
});
