<!-- Three attributes, a hidden rule, and a Bayes error of 10%. -->
<dataset name="first" rows="1000" seed="1">
  <attgen attname="age" type="normal" mean="45" stddev="15" min="18" max="90" decimals="0"/>
  <attgen attname="income" type="lognormal" mu="9.5 + .02 * age" sigma=".4" decimals="0"/>
  <attgen attname="region" type="fixedprob" values="north;south;west" probabilities=".5;.3;.2"/>
  <concept attname="buys" type="tree" depth="3" values="no;yes" balance=".7;.3" bayeserror=".1"/>
</dataset>
