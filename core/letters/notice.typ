// The layout of a `Notice` (see notice.py). Its strings are only ever shown, and never evaluated.
#let notice = json(bytes(sys.inputs.notice))
#let is-us = notice.jurisdiction == "us"
#let (ink, muted, tint) = (rgb("#14304f"), luma(30%), rgb("#f1f5f9"))

// Where the address shows, from the sheet's top left corner: in the window of a #10 envelope, or of a DL
// envelope by DIN 5008 form B. The subject stands below `end`, so it stays hidden if the sheet shifts.
#let window = if is-us { (left: 1in, top: 2.2in, width: 3.7in, height: 0.92in, end: 3.6in) } else {
  (left: 25mm, top: 63mm, width: 78mm, height: 26mm, end: 98mm)
}
#let margin = (left: window.left, right: if is-us { 1in } else { 20mm }, top: 18mm, bottom: 22mm)
#let lines(texts) = texts.join(linebreak())

// Shrink the type until the content fits.
#let fitted(width, height, body) = context {
  let sized(size) = block(width: width, text(size: size * 1pt, body))
  let fits(size) = measure(sized(size)).height <= height
  let size = (10.5, 9.5, 8.5, 7.5, 6.5, 5.5).find(fits)
  sized(if size == none { 4.5 } else { size })
}

#set document(title: notice.title, author: notice.sender.first())
#set text(font: "Libertinus Serif", size: 10.5pt, lang: notice.language, hyphenate: false, ligatures: false)
#set par(leading: 0.55em, spacing: 1.05em)
#set list(indent: 2pt, body-indent: 0.6em, spacing: 0.65em)
#set enum(indent: 2pt, body-indent: 0.6em, spacing: 0.65em)
#show heading: set text(fill: ink)
#show heading.where(level: 1): set text(size: 14pt)
#show heading.where(level: 1): set block(above: 0pt, below: 1em)
#show heading.where(level: 2): set text(size: 11.5pt)
#show heading.where(level: 2): set block(above: 1.35em, below: 0.65em)
// A very long word breaks anywhere, rather than run off the page.
#show regex("\S{36,}"): word => word.text.clusters().map(box).join()

#set page(
  paper: if is-us { "us-letter" } else { "a4" },
  margin: margin,
  footer: context {
    set text(size: 8.5pt, fill: muted)
    // The name on every sheet keeps one applicant's pages out of another's envelope.
    grid(
      columns: (1fr, auto),
      column-gutter: 1em,
      [#notice.sender.first() · #notice.recipient.first()],
      [#notice.page_label #counter(page).display("1/1", both: true)],
    )
  },
)

#block(width: 100%, height: window.end - margin.top, below: 0pt, {
  place(top + left, if notice.has_logo { image(read("logo", encoding: none), alt: notice.sender.first(), width: 60mm) } else {
    pdf.artifact(fitted(95mm, 20mm, text(size: 1.7em, weight: "bold", fill: ink, notice.sender.first())))
  })
  place(top + right, fitted(62mm, 25mm, align(right, text(size: 0.9em, par(
    lines((strong(notice.sender.first()), ..notice.sender.slice(1))),
  )))))
  place(top, dy: 27mm, line(length: 100%, stroke: 0.6pt + ink))
  let down = window.top - margin.top
  if not is-us {
    place(top, dy: down - 8mm, pdf.artifact(box(height: 5mm, align(bottom, fitted(window.width, 5mm, text(
      size: 0.68em,
      fill: muted,
      notice.return_address,
    ))))))
  }
  place(top + left, dy: down, fitted(window.width, window.height, par(leading: 0.45em, lines(notice.recipient))))
  place(top + right, dy: down, fitted(58mm, window.height, align(right, par(
    lines(notice.details.map(((label, value)) => [#text(fill: muted)[#label:] #value])),
  ))))
})

#if notice.banner != "" { block(below: 1em, strong(text(fill: rgb("#b00020"), notice.banner))) }

= #notice.title

#let body(part) = {
  if part.heading != "" { heading(level: 2, part.heading) }
  let leads = (part.lines, part.facts, part.items).any(each => each.len() > 0)
  for (index, paragraph) in part.paragraphs.enumerate(start: 1) {
    block(sticky: leads and index == part.paragraphs.len(), par(paragraph))
  }
  let inset(content) = block(breakable: false, inset: (left: 1.2em), par(content))
  if part.lines.len() > 0 { inset(lines(part.lines)) }
  if part.facts.len() > 0 { inset(lines(part.facts.map(((label, value)) => [#label: #strong(value)]))) }
  if part.items.len() > 0 {
    let is-numbered = part.style in ("highlight", "plan") and part.items.len() > 1
    (if is-numbered { enum } else { list })(tight: false, ..part.items.map(item => [#item]))
  }
}

#for (index, part) in notice.parts.enumerate(start: 1) {
  if part.style == "highlight" {
    block(width: 100%, above: 1.4em, inset: 10pt, fill: tint, stroke: (left: 2pt + ink), body(part))
  } else if part.style == "signature" {
    block(above: 1.4em, body(part))
  } else {
    // The signature never stands alone on a page.
    let above = if part.heading != "" { 1.5em } else { 1.3em }
    block(above: above, sticky: index == notice.parts.len() - 1, body(part))
  }
}
