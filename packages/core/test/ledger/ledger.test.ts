import { describe } from 'vitest';
import { memoryShop } from './memory-shop.js';
import { testModel } from './model-tests.js';
import { testRules } from './rule-tests.js';

describe('the rules', () => testRules(memoryShop()));
describe('the model', () => testModel(memoryShop(), 200));
