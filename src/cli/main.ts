#!/usr/bin/env node

// Not a static import, so that the build puts the program among the chunks, where the threads' entry points are.
const { main } = await import('./program.js');

const { argv, stdin, stdout, stderr, env } = process;
// A reader that has seen enough, such as `head`, closes the pipe.
stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

const status = await main(argv.slice(2), { stdin, stdout, stderr, env, cwd: process.cwd(), exitCode: 0 });

// A timer or a connection may be left, so the process is ended rather than left to run dry.
await Promise.all([stdout, stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))));
process.exit(status);
