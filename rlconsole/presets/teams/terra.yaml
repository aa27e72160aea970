known_by: {}
claims:
  - {says: '(?i)skid[-_ ]?steer', key: '(?i)(.*\.)?agent[ _]types', value: '(?<![a-z0-9])2\b'}
  - {says: '(?i)excavator', key: '(?i)(.*\.)?agent[ _]types', value: '\b0\b'}
  - {says: '(?i)(?<![a-z0-9])solo(?![a-z0-9])', key: agents/num_agents, value: '^1$'}
