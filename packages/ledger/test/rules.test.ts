import { testRules } from '../../core/test/ledger/rule-tests.js';
import { useShop } from './shop.js';

testRules(useShop());
