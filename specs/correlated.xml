<!-- Skewed, zero-inflated, count and nominal attributes with declared rank correlations. -->
<dataset name="correlated" rows="20000">
  <copula spearman=" 1  .4  .3  .5;
                    .4   1  .6  .2;
                    .3  .6   1 -.1;
                    .5  .2 -.1   1">
    <attgen attname="income" type="lognormal" mu="10.4" sigma=".6" decimals="0"/>
    <attgen attname="spend" type="combi" decimals="2">
      <attgen probability=".4" type="constant" value="0"/>
      <attgen probability=".6" type="gamma" shape="1.5" scale="80"/>
    </attgen>
    <attgen attname="orders" type="poisson" mean="1.5"/>
    <attgen attname="plan" type="fixedprob" values="basic;plus;premium" probabilities=".6;.3;.1"/>
  </copula>
</dataset>
