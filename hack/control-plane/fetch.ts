// Prints the folder of the control-plane binaries, after fetching them if need be.
import { messageOf } from '../../src/common/errors.js';
import { binaries } from './binaries.js';

try {
  console.log(await binaries());
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
