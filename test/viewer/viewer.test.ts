import { describe } from 'vitest';
import { describeInBrowser } from './browser.ts';
import { browsingSuite } from './suites/browsing.ts';
import { runsSuite } from './suites/runs.ts';
import { scaleSuite } from './suites/scale.ts';
import { untrustedSuite } from './suites/untrusted.ts';

describeInBrowser('the viewer', () => {
  describe('browsing', browsingSuite);
  describe('untrusted records', untrustedSuite);
  describe('runs', runsSuite);
  describe('at scale', scaleSuite);
});
