import { amqpHarness } from './harnesses/amqp.js';
import { register } from './register.js';

register(await amqpHarness());
