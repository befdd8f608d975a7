import type { Recipe, ServerKind } from '../types.js';
import { amqp } from './amqp.js';
import { kafka } from './kafka.js';
import { nats } from './nats.js';
import { postgres } from './postgres.js';

export const recipes: Record<ServerKind, Recipe> = { postgres, kafka, amqp, nats };
