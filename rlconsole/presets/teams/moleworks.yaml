known_by:
  contracts: [moleworks]
  words: '(?i)moleworks|m445_|fee_excavation'
  stages: [reset cache]
  metrics: '(?i)desired_(full|close)|termination.*(full|close)|(tau|torque).*over_limit'
report:
  timeout: '(?i)termination.*time_?out|timeout_rate'
  full: '(?i)termination.*full|desired_full'
  close: '(?i)termination.*close|desired_close'
columns:
  torque: '(?i)(tau|torque).*over_limit'
figures:
  close: '(?i)(^|/)(desired_)?close(_rate)?$'
  full: '(?i)(^|/)(desired_)?full(_rate)?$'
  partial: '(?i)(^|/)(desired_)?partial(_rate)?$'
  tau_applied: '(?i)tau_applied_over_limit'
  tau_preclip: '(?i)tau_preclip_over_limit'
