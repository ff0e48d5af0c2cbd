// Prints the path of each named tool, after fetching it if need be.
import { messageOf } from '../src/common/errors.js';
import { actionlint, flux, helm } from './tools.js';

const TOOLS = new Map(Object.entries({ actionlint, flux, helm }));

try {
  for (const name of process.argv.slice(2)) {
    const locate = TOOLS.get(name);
    if (!locate) throw new Error(`${name} is not one of ${[...TOOLS.keys()].join(', ')}`);
    console.log(await locate());
  }
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
