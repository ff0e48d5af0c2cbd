import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { build, type BuildOptions, type Plugin } from 'esbuild';

// The library stays a tree of modules with declarations, and shares its dependencies with its user.
rmSync('dist/lib', { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '--project', 'tsconfig.build.json'], { stdio: 'inherit' });

// KubeConfig needs two names from the index of client-node's generated API, which would bring 700 models along.
const withoutModels: Plugin = {
  name: 'without-models',
  setup: (bundler) =>
    bundler.onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({
      contents: "export * from './configuration.js'; export * from './servers.js';",
    })),
};

// To import node:http is to read all of its exports, and its WebSocket loads all of fetch: 5 MB of a replica.
const requiredHttp: Plugin = {
  name: 'required-http',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:http$/ }, ({ kind }) =>
      kind === 'import-statement' ? { path: 'http', namespace: 'required' } : undefined,
    );
    bundler.onLoad({ filter: /^http$/, namespace: 'required' }, () => ({
      contents: "module.exports = require('node:http');",
    }));
  },
};

const common = {
  splitting: true,
  metafile: true,
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  // V8 keeps the source in memory. Names stay, for stack traces.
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
    // Its build for Node reads the environment for every token, which is slow.
    yaml: createRequire(import.meta.url)
      .resolve('yaml/package.json')
      .replace(/package\.json$/, 'browser/index.js'),
  },
  // Bundled CommonJS dependencies still call require() for Node's own modules.
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  plugins: [withoutModels, requiredHttp],
  logLevel: 'warning',
} satisfies BuildOptions;

// Bundled, the command starts faster and holds less memory. It is split so that each thread and subcommand loads
// only what it needs.
rmSync('dist/chunks', { recursive: true, force: true });
const command = await build({
  ...common,
  entryPoints: {
    webhookset: 'src/cli/main.ts',
    'chunks/control': 'src/cli/threads/control.ts',
    'chunks/lists': 'src/cli/threads/lists.ts',
    'chunks/plugin': 'src/cli/threads/plugin.ts',
  },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  // It runs a binary of its own, and only `webhookset build` loads it.
  external: ['esbuild'],
});

// What built plugins import. Built with the command, all of zod would be in a chunk that every thread loads.
const supplied = await build({
  ...common,
  entryPoints: ['src/plugins/code/supplied/*.ts'],
  outdir: 'dist/chunks/supplied',
});

// One character outside ASCII doubles that memory, and esbuild leaves those of regular expressions as they are.
const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
const outputs = { ...command.metafile.outputs, ...supplied.metafile.outputs };
for (const file of Object.keys(outputs).filter((name) => name.endsWith('.js')))
  writeFileSync(file, readFileSync(file, 'utf8').replace(/[\u0080-\uffff]/g, escaped));

// In the image, no other package.json says that the chunks are ES modules.
writeFileSync('dist/chunks/package.json', '{ "type": "module" }\n');
