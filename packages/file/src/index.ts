import type { Adapter } from '@acklast/core';
import { filePublisher } from './publisher.js';
import { fileSource } from './source.js';

export type { FileSettings, FileSourceSettings } from './log-file.js';
export { filePublisher, fileSource };

export const fileAdapter: Adapter = {
  schemes: ['file'],
  source: fileSource,
  publisher: filePublisher,
};
