import { natsHarness } from './harnesses/nats.js';
import { register } from './register.js';

register(await natsHarness());
