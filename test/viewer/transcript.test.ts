import { describe } from 'vitest';
import { describeInBrowser } from './browser.ts';
import { accessSuite } from './suites/transcript-access.ts';
import { annotateSuite } from './suites/transcript-annotate.ts';
import { attachedSuite } from './suites/transcript-attached.ts';
import { citationsSuite } from './suites/transcript-citations.ts';
import { episodesSuite } from './suites/transcript-episodes.ts';
import { groupSuite } from './suites/transcript-groups.ts';
import { readingSuite } from './suites/transcript-reading.ts';
import { tokensSuite } from './suites/transcript-tokens.ts';

describeInBrowser("the viewer's transcripts", () => {
  describe('reading', readingSuite);
  describe('side by side', groupSuite);
  describe('tokens', tokensSuite);
  describe('episodes', episodesSuite);
  describe('attached numbers', attachedSuite);
  describe('annotating', annotateSuite);
  describe('access tokens', accessSuite);
  describe('citations', citationsSuite);
});
