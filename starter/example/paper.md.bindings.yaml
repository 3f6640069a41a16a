# Ties the paper to its evidence. Each entry finds its <<number>> by the words around it.
#   number:      checked against a cell: claim, row, column and part
#   sentence:    checked against a claim's verdict
#   unverified:  nothing backs it; `paperspec gate --strict` fails on these
#   ignore:      not a result
tier: cpu
bindings:
- number: The accuracy of steered answers is <<80%>> (16/20).
  claim: paper/steering_helps
  row: steered
  column: accuracy
- number: The accuracy of steered answers is 80% (<<16>>/20).
  claim: paper/steering_helps
  row: steered
  column: accuracy
  part: successes
- number: The accuracy of steered answers is 80% (16/<<20>>).
  claim: paper/steering_helps
  row: steered
  column: accuracy
  part: trials
- number: <<0.80>>
  table: [steered, Accuracy]
  claim: paper/steering_helps
  row: steered
  column: accuracy
- number: <<0.35>>
  table: [unsteered, Accuracy]
  claim: paper/steering_helps
  row: unsteered
  column: accuracy
- sentence: Steered answers are right more often than unsteered ones.
  claim: paper/steering_helps
