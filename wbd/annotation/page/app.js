// Corpus text reaches the page only through textContent.
import { drawPlot } from "./plot.js";

const getElement = (id) => document.getElementById(id);
const buttons = Object.fromEntries([...document.querySelectorAll("[data-action]")].map((b) => [b.dataset.action, b]));
const OFFLINE_MESSAGE = "The server does not answer. Start wbd teach again, and open the address that it prints; nothing that it accepted is lost.";

let view = { question: null };
let status = {};
let marks = {}; // Manually edited gaps, by index; submitted with the answer.
let cursor = null;
let isSubmitting = false;

async function callApi(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  // The query string carries the token.
  const response = await fetch(`api/${path}${location.search}`, options).catch(() => Promise.reject(new Error(OFFLINE_MESSAGE)));
  const responseBody = await response.json().catch(() => ({}));
  if (!response.ok) throw Object.assign(new Error(responseBody.error ?? response.statusText), { status: response.status });
  return responseBody;
}

function createSpan(className, text = "") {
  return Object.assign(document.createElement("span"), { className, textContent: text });
}

function renderSentence({ characters, whitespace, cuts, known, fixed, gap: askedGap }) {
  const words = [createSpan("word")];
  let text = "", startIndex = 0;
  characters.forEach((character, index) => {
    text += character;
    // The gap before whitespace takes the label of the gap after it.
    const controllingGap = fixed[index] && fixed[index + 1] === false && whitespace[index + 1] ? index + 1 : index;
    const isLast = index === cuts.length, cut = isLast || (marks[controllingGap] ?? cuts[controllingGap]);
    if (!cut && fixed[index]) return; // A grapheme cluster is rendered in one element.
    const unit = createSpan(whitespace.slice(startIndex, index + 1).every(Boolean) ? "unit blank" : "unit", text);
    unit.classList.toggle("asked", askedGap === index || askedGap === startIndex - 1);
    words.at(-1).append(unit);
    [text, startIndex] = ["", index + 1];
    if (!isLast && !fixed[index]) {
      const gap = createSpan(cut ? "gap cut" : "gap");
      gap.dataset.gap = index;
      gap.classList.toggle("asked", index === askedGap);
      gap.classList.toggle("labeled", known[index] || index in marks);
      gap.classList.toggle("cursor", index === cursor);
      words.at(-1).append(gap);
    }
    // Prevent a line break between the two characters of the queried gap.
    if (cut && !isLast && index !== askedGap) words.push(createSpan("word"));
  });
  return words;
}

function getPrompt(question) {
  if (!question && status.error) return "Training failed. Put the cause right, then press R.";
  if (!question) return status.training === false ? "No questions are left. R looks for more." : "The model is reading your text…";
  if (question.gap === null) return "Held out, to measure progress: correct every gap, then press Enter.";
  if (question.guessed) return "Is there a word boundary at the marked gap?";
  return "Is there a word boundary at the marked gap? There is no model yet: whole corrected sentences start one fastest.";
}

function render() {
  const { question } = view;
  getElement("prompt").textContent = getPrompt(question);
  getElement("sentence").replaceChildren(...(question ? renderSentence(question) : []));
  getElement("card").classList.toggle("held-out", question?.gap === null);
  buttons.cut.disabled = buttons.join.disabled = !question || question.gap === null;
  buttons.accept.disabled = buttons.skip.disabled = !question;
  buttons.undo.disabled = !view.can_undo && !Object.keys(marks).length;
}

function showView(next) {
  [view, marks, cursor] = [next, {}, null];
  render();
}

function showStatus(next) {
  status = next;
  const rounds = status.rounds ? `Questions from round ${status.rounds}` : "No model yet";
  const activity = status.training ? `${rounds} · training the next…` : rounds;
  getElement("training").textContent = status.error ? `Training failed: ${status.error}` : activity;
  getElement("training").classList.toggle("failed", Boolean(status.error));
  getElement("project").textContent = status.project;
  getElement("answers").textContent = status.answers.toLocaleString();
  getElement("f1").textContent = status.curve.length ? (100 * status.curve.at(-1).f1).toFixed(1) : "–";
  const sampleWarning = status.checked_words < 500 ? " Under 500 words, it is rough." : "";
  getElement("checked").textContent = `Checked sentences: ${status.checked_sentences} (${status.checked_words} words).${sampleWarning}`;
  getElement("notes").textContent = status.notes.join(" ");
  getElement("retrain").disabled = status.training;
  drawPlot(getElement("plot"), status.curve);
}

function showError(error) {
  getElement("notice").textContent = error.message;
}

async function refreshPage() {
  showStatus(await callApi("status"));
  if (getElement("notice").textContent === OFFLINE_MESSAGE) getElement("notice").textContent = "";
  // Never replace a displayed question: the user may be about to answer it.
  if (!view.question && !isSubmitting) {
    const next = await callApi("question");
    if (!view.question) showView(next);
  }
}

async function submitAction(action) {
  // Ignore input until the next question is displayed.
  if (isSubmitting || buttons[action].disabled) return;
  if (action === "undo" && Object.keys(marks).length) return showView(view);
  isSubmitting = true;
  try {
    showView(await callApi("answer", { question_token: view.question_token, action, marks }));
    getElement("notice").textContent = "";
    refreshPage().catch(showError);
  } catch (error) {
    showError(error);
    if (error.status === 409) await callApi("question").then(showView, showError);
  } finally {
    isSubmitting = false;
  }
}

function toggleGap(gap) {
  if (isSubmitting || !view.question || gap === null) return;
  if (gap in marks) delete marks[gap];
  else marks[gap] = !view.question.cuts[gap];
  render();
}

function moveCursor(step) {
  const editableGaps = view.question?.fixed.flatMap((fixed, gap) => (fixed ? [] : [gap])) ?? [];
  const index = editableGaps.indexOf(cursor ?? view.question?.gap);
  cursor = editableGaps.at(index < 0 ? Math.min(step, 0) : (index + step) % editableGaps.length) ?? null;
  render();
}

function switchTheme() {
  const current = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  localStorage.theme = document.documentElement.dataset.theme = current === "dark" ? "light" : "dark";
}

const retrain = () => callApi("retrain", {}).then(showStatus, showError);
const KEY_BINDINGS = {
  c: () => submitAction("cut"), j: () => submitAction("join"), s: () => submitAction("skip"), u: () => submitAction("undo"), h: () => submitAction("check"),
  enter: () => submitAction("accept"), backspace: () => submitAction("undo"), r: retrain, d: switchTheme,
  " ": () => toggleGap(cursor ?? view.question?.gap ?? null), arrowleft: () => moveCursor(-1), arrowright: () => moveCursor(1),
};

document.addEventListener("keydown", (event) => {
  // With a non-Latin layout (Thai, kana, Cangjie), use the physical key from `event.code`.
  const isLatinKey = /^[ -~]$/.test(event.key) || !event.code.startsWith("Key");
  const key = (isLatinKey ? event.key : event.code.slice(3)).toLowerCase();
  const pressesButton = event.target.matches("button") && (key === "enter" || key === " ");
  if (!Object.hasOwn(KEY_BINDINGS, key) || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) KEY_BINDINGS[key]();
});
// A clicked button must not take the focus, or Enter would press it again.
document.addEventListener("mousedown", (event) => event.target.closest("button") && event.preventDefault());
getElement("sentence").addEventListener("click", ({ target }) => target.dataset.gap && toggleGap(Number(target.dataset.gap)));
for (const [action, button] of Object.entries(buttons)) button.addEventListener("click", () => submitAction(action));
getElement("retrain").addEventListener("click", retrain);
getElement("theme").addEventListener("click", switchTheme);

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
refreshPage().catch(showError);
setInterval(() => refreshPage().catch(showError), 1500);
