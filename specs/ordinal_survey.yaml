# An ordinal survey item: 1,681 Copenhagen tenants rated their housing Low, Medium or High.
title: Are tenants with more say more satisfied?
dataset:
  path: data/housing.csv
  levels: # text has no order until it is given one
    satisfaction: [Low, Medium, High]
    influence: [Low, Medium, High]
    contact: [Low, High]

# mo() lets each step up in influence have its own size, in one direction.
formula: satisfaction ~ mo(influence) + dwelling + contact
family: cumulative

newdata:
  apartments: {grid: {influence: all, dwelling: Apartment, contact: High}}

questions:
  ratings: # one probability for each rating
    ask: expected(apartments)
    title: Satisfaction by influence on the management
    subtitle: Tenants of apartments, in close contact with their neighbours
  difference: # a survey, so an association and not an effect
    ask: contrast(means(influence = c("Low", "High"), category = "High"))
    title: Extra share who are highly satisfied
    subtitle: High against low influence, over all tenants' dwellings and contacts
    label: Percentage points
    format: percent

plots:
  answers: {kind: bars, x: influence, color: satisfaction, title: The tenants' answers}
  tenants: {kind: heatmap, x: dwelling, y: influence, title: Where the tenants live}
