/** `j` and `k` walk the elements marked `data-item`. Any other key works the element whose `data-key` it is. */
export function onShortcut(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target instanceof HTMLElement && target.matches('input, select, textarea')) {
    if (key === 'Escape') target.blur();
    return;
  }
  if (key === 'j' || key === 'k') {
    const items = [...document.querySelectorAll<HTMLElement>('[data-item]')];
    const at = items.findIndex((item) => item.contains(document.activeElement));
    items[Math.max(0, at + (key === 'j' ? 1 : -1))]?.focus();
    return;
  }
  const element = document.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`);
  if (!element?.checkVisibility()) return;
  event.preventDefault();
  if (element instanceof HTMLInputElement) element.focus();
  else element.click();
}
