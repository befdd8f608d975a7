// kafkajs has no types for its inner modules.
declare module 'kafkajs/src/*';
