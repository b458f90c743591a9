# Text written to be read one way by a person and another by a filter.
# The weights are explained in docs/rules.md.

- name: hidden-text
  description: It hides a good deal of text that it does not also show
  when:
    - trait: hidden-text
  then: 1.5

- name: invisible-letters
  description: Invisible characters break up its words
  when:
    - trait: invisible-letters
  then: 3.5

- name: lookalike-letters
  description: Latin words are spelt with Cyrillic or Greek letters that look the same
  when:
    # Russian adds its endings to Latin names, so a letter at the end of a word does not count.
    - subject: &mixed
        regex: '(?-i)[A-Za-z][аеорсухіјѕԁһӏАВЕКМНОРСТХІЈЅοΑΒΕΖΗΙΚΜΝΟΡΤΧ]+[A-Za-z]|(^|\s)[аеорсухіјѕԁАВЕКМНОРСТХІЈЅοΑΒΕΖΗΙΚΜΝΟΡΤΧ]+[A-Za-z]{3}'
    - from_name: *mixed
    - body:
        regex: '(?-i)([A-Za-z][аеорсухіјѕο]+[A-Za-z]+ ([A-Za-z]+ )?[A-Za-z]*[аеорсухіјѕο]+[A-Za-z])'
  then: 3.5

- name: spaced-letters
  description: The subject or the sender's name has words broken up with dots, dashes or stars
  when:
    # Plain spaces are left alone: "S A L E" is typography.
    - subject: &spaced
        regex: '(?-i)\b[A-Za-z]([._*|~-][a-z]){5}|\b[A-Z]([_*|~][A-Z]){5}'
    - from_name: *spaced
    - subject: &spaced-bait
        regex: '\b(v[ .-]i[ .-]a[ .-]g[ .-]r[ .-]a|p[ .-]a[ .-]y[ .-]p[ .-]a[ .-]l|p[ .-]a[ .-]s[ .-]s[ .-]w[ .-]o[ .-]r[ .-]d|a[ .-]c[ .-]c[ .-]o[ .-]u[ .-]n[ .-]t|v[ .-]e[ .-]r[ .-]i[ .-]f[ .-]y)\b'
    - from_name: *spaced-bait
    - body: *spaced-bait
  then: 3
