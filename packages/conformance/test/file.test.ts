import { fileHarness } from './harnesses/file.js';
import { register } from './register.js';

register(await fileHarness());
